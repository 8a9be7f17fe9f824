package collections

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/sql/source"
)

// test returns a filter as a function of a field's value, which may be missing, or nil if only the engine can tell.
func (c *column) test(f source.Filter) func(bson.Value) bool {
	switch {
	case f.Op == source.IsNull:
		return isNull
	case f.Op == source.NotNull:
		return func(v bson.Value) bool { return !isNull(v) }
	case f.Op == source.Like && c.Kind != source.Text:
		return nil
	}
	text := textOf
	if c.holdsOnly(fields.String) {
		text = bson.Value.Text
	}
	if f.Op == source.Like {
		matches := compileLike(f.Values[0].(string))
		return func(v bson.Value) bool { return !isNull(v) && matches(text(v)) }
	}
	switch c.Kind {
	case source.Text:
		return comparing(f, text, strings.Compare)
	case source.Int:
		return comparing(f, bson.Value.Int, cmp.Compare[int64])
	case source.Float:
		return comparing(f, bson.Value.AsDouble, cmp.Compare[float64])
	case source.DateTime, source.Date:
		return comparing(f, func(v bson.Value) time.Time { return time.UnixMilli(v.Int()) }, time.Time.Compare)
	case source.Decimal:
		return comparing(f, decimalOf, (*apd.Decimal).Cmp)
	case source.Bytes:
		return comparing(f, func(v bson.Value) []byte { _, data := v.Binary(); return data }, bytes.Compare)
	case source.Bool:
		return comparing(f, bson.Value.Bool, func(a, b bool) int { return bson.Compare(bson.Bool(a), bson.Bool(b), nil) })
	}
	return nil
}

func isNull(v bson.Value) bool { return v.Type == bson.TypeMissing || v.Type == bson.TypeNull }

func comparing[T any](f source.Filter, read func(bson.Value) T, compare func(a, b T) int) func(bson.Value) bool {
	if len(f.Values) > 1 {
		return func(v bson.Value) (found bool) {
			if !isNull(v) {
				_, found = slices.BinarySearchFunc(f.Values, read(v), func(a source.Value, b T) int { return compare(a.(T), b) })
			}
			return found
		}
	}
	operand := f.Values[0].(T)
	below, above := f.Op == source.Less || f.Op == source.LessOrEqual, f.Op == source.Greater || f.Op == source.GreaterOrEqual
	equal := f.Op != source.Less && f.Op != source.Greater
	return func(v bson.Value) bool {
		if isNull(v) {
			return false
		}
		order := compare(read(v), operand)
		return order < 0 && below || order == 0 && equal || order > 0 && above
	}
}

// anyCharacter stands for "_" in a piece of a pattern. No UTF-8 has it.
const anyCharacter = "\xff"

// splitLike returns the pieces between a pattern's "%" signs, without their escapes.
func splitLike(pattern string) (pieces []string) {
	var piece []byte
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '%':
			pieces, piece = append(pieces, string(piece)), piece[:0]
		case c == '_':
			piece = append(piece, anyCharacter...)
		case c == '\\' && i+1 < len(pattern):
			i++
			piece = append(piece, pattern[i])
		default:
			piece = append(piece, c)
		}
	}
	return append(pieces, string(piece))
}

// compileLike matches each piece as early as it can, which never needs undoing.
func compileLike(pattern string) func(string) bool {
	pieces := splitLike(pattern)
	first, last := pieces[0], pieces[len(pieces)-1]
	lastLength := utf8.RuneCountInString(last)
	return func(s string) bool {
		s, ok := cutPiece(s, first)
		if !ok || len(pieces) == 1 {
			return ok && s == ""
		}
		end := len(s)
		for range lastLength {
			_, size := utf8.DecodeLastRuneInString(s[:end])
			end -= size
		}
		_, ok = cutPiece(s[end:], last)
		s = s[:end]
		for i := 1; ok && i < len(pieces)-1; i++ {
			s, ok = findPiece(s, pieces[i])
		}
		return ok
	}
}

// cutPiece returns what follows a piece at the start of s.
func cutPiece(s, piece string) (rest string, ok bool) {
	for {
		fixed, after, more := strings.Cut(piece, anyCharacter)
		if s, ok = strings.CutPrefix(s, fixed); !ok || !more {
			return s, ok
		}
		_, size := utf8.DecodeRuneInString(s)
		if s, piece = s[size:], after; size == 0 {
			return s, false
		}
	}
}

// findPiece returns what follows the first place where s has a piece.
func findPiece(s, piece string) (rest string, ok bool) {
	fixed, _, _ := strings.Cut(piece, anyCharacter)
	for {
		at := strings.Index(s, fixed)
		if at < 0 {
			return "", false
		}
		if rest, ok = cutPiece(s[at:], piece); ok || at == len(s) {
			return rest, ok
		}
		_, size := utf8.DecodeRuneInString(s[at:])
		s = s[at+size:]
	}
}
