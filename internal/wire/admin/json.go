package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/steledb/stele/internal/httpconn"
)

// bodyTime is how long a client may take to send a body, or to read a reply.
const bodyTime = time.Minute

func reply(w http.ResponseWriter, value any) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(bodyTime)) // the write reports a closed connection
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // a client that left needs no answer
}

// readBody answers a body that is not a JSON object of some fields, and quotes none of it.
func readBody(w http.ResponseWriter, r *http.Request, maxBytes int64, into any, fields string) (ok bool) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTime)) // reading reports a closed connection
	body, err := httpconn.ReadBody(w, r, maxBytes)
	_ = control.SetReadDeadline(time.Time{})
	if errors.Is(err, httpconn.ErrTooLarge) {
		http.Error(w, fmt.Sprintf("the body is larger than %d KiB", maxBytes>>10), http.StatusRequestEntityTooLarge)
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	if decoder.DisallowUnknownFields(); err != nil || decoder.Decode(into) != nil {
		http.Error(w, "the body must be a JSON object with "+fields, http.StatusBadRequest)
		return false
	}
	return true
}
