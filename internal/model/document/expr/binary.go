package expr

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
)

// binaryFormat is a way to write binData as text. Each direction reports whether it could.
type binaryFormat struct {
	encode func(data []byte) (string, bool)
	decode func(s string) ([]byte, bool)
}

const uuidBytes = 16

var uuidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

var binaryFormats = map[string]binaryFormat{
	// auto stands for uuid or base64 when writing, and cannot be read.
	"auto": {decode: func(string) ([]byte, bool) { return nil, false }},
	"base64": {
		func(data []byte) (string, bool) { return base64.StdEncoding.EncodeToString(data), true },
		func(s string) ([]byte, bool) { return decodeBase64(base64.StdEncoding, s) },
	},
	"base64url": {
		func(data []byte) (string, bool) { return base64.RawURLEncoding.EncodeToString(data), true },
		func(s string) ([]byte, bool) {
			if strings.HasSuffix(s, "=") {
				return decodeBase64(base64.URLEncoding, s)
			}
			return decodeBase64(base64.RawURLEncoding, s)
		},
	},
	"hex": {func(data []byte) (string, bool) { return fmt.Sprintf("%X", data), true }, decodeHex},
	"utf8": {
		func(data []byte) (string, bool) { return string(data), utf8.Valid(data) },
		func(s string) ([]byte, bool) { return []byte(s), utf8.ValidString(s) },
	},
	"uuid": {
		func(id []byte) (string, bool) {
			return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), true
		},
		func(s string) ([]byte, bool) {
			id, ok := decodeHex(strings.ReplaceAll(s, "-", ""))
			return id, ok && uuidPattern.MatchString(s)
		},
	},
}

func decodeBase64(encoding *base64.Encoding, s string) ([]byte, bool) {
	data, err := encoding.DecodeString(s)
	return data, err == nil && !strings.ContainsAny(s, "\r\n")
}

func decodeHex(s string) ([]byte, bool) {
	data, err := hex.DecodeString(s)
	return data, err == nil
}

func (op *operation) binarySubtype(v bson.Value) (byte, error) {
	const lastStandard, firstUserDefined, last = 9, 128, 255
	n, whole := v.ExactInt()
	switch {
	case !v.IsNumber():
		return 0, op.errorf(4341108, "needs a number as 'subtype', but found %s", v.Type)
	case !whole:
		return 0, op.errorf(4341106, "needs an integer as 'subtype', but found %v", v)
	case n < 0 || n > lastStandard && n < firstUserDefined || n > last:
		return 0, op.errorf(4341107, "knows no binData of subtype %d", n)
	}
	return byte(n), nil
}

func toBinary(v bson.Value, to target) bson.Value {
	if v.Type == bson.TypeBinary {
		subtype, data := v.Binary()
		if subtype == to.subtype || to.subtype != bson.SubtypeUUID || len(data) == uuidBytes {
			return bson.Binary(to.subtype, data)
		}
	}
	if v.Type == bson.TypeString && (to.format == "uuid") == (to.subtype == bson.SubtypeUUID) {
		if data, ok := binaryFormats[to.format].decode(v.Text()); ok {
			return bson.Binary(to.subtype, data)
		}
	}
	return bson.Missing
}

func binaryToString(v bson.Value, format string) bson.Value {
	subtype, data := v.Binary()
	switch isUUID := subtype == bson.SubtypeUUID && len(data) == uuidBytes; {
	case format == "auto" && isUUID:
		format = "uuid"
	case format == "auto":
		format = "base64"
	case format == "uuid" && !isUUID:
		return bson.Missing
	}
	if s, ok := binaryFormats[format].encode(data); ok && len(s) < maxStringBytes {
		return bson.String(s)
	}
	return bson.Missing
}
