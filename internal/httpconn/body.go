package httpconn

import (
	"errors"
	"io"
	"net/http"
)

// ErrTooLarge means that a body is over its limit.
var ErrTooLarge = errors.New("the body is too large")

// ReadBody returns a request's whole body. It reads none of one whose stated length is over the limit.
func ReadBody(w http.ResponseWriter, r *http.Request, maxBytes int64) ([]byte, error) {
	if r.ContentLength > maxBytes {
		return nil, ErrTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, ErrTooLarge
	}
	return body, err
}
