package expr

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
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

func checkSubtype(v bson.Value) error {
	const lastStandard, firstUserDefined, last = 9, 128, 255
	switch n, whole := v.ExactInt(); {
	case v.IsMissing():
	case !v.IsNumber():
		return errcode.New(4341108, "$convert needs a number as 'subtype', but found %s", v.Type)
	case !whole:
		return errcode.New(4341106, "$convert needs an integer as 'subtype', but found %v", v)
	case n < 0 || n > lastStandard && n < firstUserDefined || n > last:
		return errcode.New(4341107, "$convert knows no binData of subtype %d", n)
	}
	return nil
}

func toBinary(v bson.Value, to target) bson.Value {
	subtype := byte(to.subtype.AsInt())
	if v.Type == bson.TypeBinary {
		_, data := v.Binary()
		return bson.Binary(subtype, data)
	}
	if v.Type == bson.TypeString && (to.format == "uuid") == (subtype == bson.SubtypeUUID) {
		if data, ok := binaryFormats[to.format].decode(v.Text()); ok {
			return bson.Binary(subtype, data)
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
