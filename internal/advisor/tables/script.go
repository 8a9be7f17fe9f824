package tables

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/steledb/stele/internal/model/table/syntax"
)

const maxScriptBytes = 8 << 20

// Script is a file of CQL statements.
type Script struct {
	Name   string
	pieces []syntax.Piece
}

// ReadScript reads UTF-8, or UTF-16 that has a byte order mark.
func ReadScript(name string, r io.Reader) (Script, error) {
	decoder := transform.Chain(unicode.BOMOverride(encoding.Nop.NewDecoder()), encoding.UTF8Validator)
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, decoder), maxScriptBytes+1))
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return Script{}, fmt.Errorf("%s:%d: the text is not UTF-8: save the file as that", name, strings.Count(text, "\n")+1)
	case err != nil:
		return Script{}, err
	case len(data) > maxScriptBytes:
		return Script{}, fmt.Errorf("%s is over the limit of %d MiB", name, maxScriptBytes>>20)
	case strings.Contains(text, "\x00"):
		return Script{}, fmt.Errorf("%s has zero bytes, as UTF-16 with no byte order mark does: save the file as UTF-8", name)
	}
	script := Script{name, syntax.Split(text)}
	if len(script.pieces) == 0 {
		return Script{}, fmt.Errorf("%s has no statements", name)
	}
	return script, nil
}
