package feed

import (
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// token is a place in a stream. Its text sorts in the order of the stream.
type token struct {
	// position is before a commit, and events is how many of that commit's are behind it too.
	position kv.Position
	events   uint32
	// invalidated is set after the invalidate event that follows the last of those.
	invalidated bool
}

const (
	tokenVersion   = 0x82 // the byte that starts MongoDB's own tokens, which some clients show
	tokenTailBytes = 5
)

func (t token) doc() bson.Doc {
	b := binary.BigEndian.AppendUint32(append([]byte{tokenVersion}, t.position...), t.events)
	if t.invalidated {
		b = append(b, 1)
	} else {
		b = append(b, 0)
	}
	return bson.D("_data", strings.ToUpper(hex.EncodeToString(b)))
}

func parseToken(d bson.Doc) (token, error) {
	data := d.Get("_data")
	if data.Type != bson.TypeString {
		return token{}, errcode.New(40647, "Bad resume token: _data is missing or of the wrong type: %s", d)
	}
	b, err := hex.DecodeString(data.Text())
	if err != nil {
		return token{}, errcode.New(errcode.FailedToParse, "resume token string was not a valid hex string")
	}
	if len(b) <= 1+tokenTailBytes || b[0] != tokenVersion {
		return token{}, errBadToken
	}
	tail := b[len(b)-tokenTailBytes:]
	return token{position: b[1 : len(b)-tokenTailBytes], events: binary.BigEndian.Uint32(tail), invalidated: tail[4] != 0}, nil
}

var errBadToken = errcode.New(errcode.InvalidResumeToken, "the resume token is not one that this server gave out")
