package httpconn

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestReadBodyHoldsItsLimit(t *testing.T) {
	const text, unstated = "12345", -1
	for _, test := range []struct {
		length, limit int64
		want          string
		err           error
		unread        int
	}{
		{5, 5, text, nil, 0}, {unstated, 5, text, nil, 0}, {5, 4, "", ErrTooLarge, 5}, {unstated, 4, "", ErrTooLarge, 0},
	} {
		body := strings.NewReader(text)
		r := httptest.NewRequest(http.MethodPut, "/", body)
		r.ContentLength = test.length
		got, err := ReadBody(httptest.NewRecorder(), r, test.limit)
		if string(got) != test.want || !errors.Is(err, test.err) || body.Len() != test.unread {
			t.Errorf("%+v: got %q and %v, and left %d bytes", test, got, err, body.Len())
		}
	}
}
