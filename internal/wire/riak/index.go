package riak

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/steledb/stele/internal/model/object"
)

// IndexRequest is a query of an index, or with [object.BucketIndex] a listing of keys.
type IndexRequest struct {
	object.Query
	// Ranged says that the client gave two terms. Only then does it get terms back.
	Ranged, ReturnTerms bool
	Continuation        string
}

// WithTerms reports whether the results are to have their terms.
func (r *IndexRequest) WithTerms() bool {
	return r.ReturnTerms && r.Ranged && r.Index != object.KeyIndex && r.Index != object.BucketIndex
}

// Search gives send the matches, some at a time and never none. It returns a continuation if it stopped at the limit.
func (s *Service) Search(ctx context.Context, r *IndexRequest, send func([]object.Match) error) (continuation string, err error) {
	encoding := base64.StdEncoding
	if r.Continuation != "" {
		// A plus sign that was put in a URL as it is arrives as a space.
		termText, keyText, found := strings.Cut(strings.ReplaceAll(r.Continuation, " ", "+"), ".")
		term, termErr := encoding.DecodeString(termText)
		key, keyErr := encoding.DecodeString(keyText)
		if !found || termErr != nil || keyErr != nil {
			return "", Invalid("the continuation is not one that this server gave out")
		}
		r.After = &object.Match{Term: string(term), Key: string(key)}
	}
	count := 0
	for page, err := range object.Matches(ctx, s, r.Query) {
		if err == nil {
			err = send(page)
		}
		if err != nil {
			return "", err
		}
		if count += len(page); count == r.Limit {
			last := page[len(page)-1]
			continuation = encoding.EncodeToString([]byte(last.Term)) + "." + encoding.EncodeToString([]byte(last.Key))
		}
	}
	return continuation, nil
}
