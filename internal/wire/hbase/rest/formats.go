package rest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/wire/hbase"
)

const (
	textFormat         = "text/plain"
	xmlFormat          = "text/xml"
	jsonFormat         = "application/json"
	protobufFormat     = "application/x-protobuf"
	ietfProtobufFormat = "application/protobuf"
	rawFormat          = "application/octet-stream"

	xmlHeader = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>`
)

var (
	messageFormats = []string{xmlFormat, jsonFormat, protobufFormat, ietfProtobufFormat}
	listFormats    = slices.Concat([]string{textFormat}, messageFormats)
	cellFormats    = slices.Concat(messageFormats, []string{rawFormat})
)

// negotiate returns the route's format that the client likes best. A write goes ahead whatever the
// client accepts, since most have no reply.
func negotiate(accept string, r *route) (string, error) {
	if r.formats == nil {
		return textFormat, nil
	} else if slices.Contains(r.formats, accept) {
		return accept, nil
	}
	best, bestRank := "", 0.0
	for choice := range strings.SplitSeq(accept, ",") {
		want, options, _ := mime.ParseMediaType(choice)
		rank, err := strconv.ParseFloat(options["q"], 64)
		if err != nil {
			rank = 1
		}
		start, isOpen := strings.CutSuffix(strings.Replace(want, "*/*", "*", 1), "*")
		at := slices.IndexFunc(r.formats, func(f string) bool { return f == want || isOpen && strings.HasPrefix(f, start) })
		if isOpen {
			rank *= 0.999 // a format that is named beats a wildcard
		}
		if at >= 0 && rank > bestRank {
			best, bestRank = r.formats[at], rank
		}
	}
	if best != "" {
		return best, nil
	} else if accept == "" || r.access != hbase.Reads {
		return r.formats[0], nil
	}
	return "", refusal(http.StatusNotAcceptable, "the reply can be %s", strings.Join(r.formats, ", "))
}

var errTooManyElements = refusal(http.StatusRequestEntityTooLarge, "a body has at most %d elements", hbase.MaxElements)

// elementMarks has what each element of a text needs one of. Base64 has neither.
var elementMarks = map[string]string{xmlFormat: "<", jsonFormat: ","}

func decode(format string, body []byte, message any) (err error) {
	if mark, isText := elementMarks[format]; isText && bytes.Count(body, []byte(mark)) > hbase.MaxElements {
		return errTooManyElements
	}
	switch format {
	case xmlFormat:
		err = xml.Unmarshal(body, message)
	case jsonFormat:
		err = json.Unmarshal(body, message)
	case protobufFormat, ietfProtobufFormat:
		err = unmarshalProtobuf(body, message)
	default:
		return refusal(http.StatusUnsupportedMediaType, "a body can be %s", strings.Join(messageFormats, ", "))
	}
	if err != nil && !errors.Is(err, errTooManyElements) {
		return badRequest("%.500v", err)
	}
	return err
}

// send makes a message the reply.
func (r *request) send(message fmt.Stringer) (err error) {
	switch r.format {
	case textFormat:
		r.body = []byte(message.String())
	case xmlFormat:
		r.body, err = xml.Marshal(message)
		r.body = append([]byte(xmlHeader), r.body...)
	case jsonFormat:
		r.body, err = json.Marshal(message)
	default:
		r.body = marshalProtobuf(message)
	}
	return err
}

// blob is bytes that XML and JSON have in base64. One that was given is not nil, even if it is empty.
type blob []byte

func (b blob) MarshalText() ([]byte, error) { return base64.StdEncoding.AppendEncode([]byte{}, b), nil }

func (b *blob) UnmarshalText(text []byte) (err error) {
	*b, err = base64.RawStdEncoding.AppendDecode([]byte{}, bytes.TrimRight(bytes.TrimSpace(text), "="))
	return err
}

// number is an integer that JSON may also give as a string, as the clients of Jackson do.
type number int64

func (n *number) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(bytes.Trim(text, `"`), (*int64)(n))
}

// oneOrMany is a list of which JSON may give a single element by itself.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(text []byte) error {
	if text[0] == '[' || string(text) == "null" {
		return json.Unmarshal(text, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.Unmarshal(text, &(*l)[0])
}
