//go:build gms_pure_go

package sql

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/source"
)

// bulkInsert is an INSERT of nothing but literals, read without building a tree for each. It is only a shorter way:
// whatever is in doubt, or would fail or warn, is left to the full parser before anything is written.
type bulkInsert struct {
	width  int
	values []any
}

var (
	bulkHead = regexp.MustCompile(`^(?i)\s*INSERT\s+INTO\s+` + namePattern + `(?:\.` + namePattern + `)?\s*` +
		`(?:\(\s*` + namePattern + `(?:\s*,\s*` + namePattern + `)*\s*\)\s*)?\bVALUES\s*\(`)
	bulkWords = []struct {
		word  string
		value any
	}{{"NULL", nil}, {"TRUE", true}, {"FALSE", false}}
)

// maxHeadBytes is how far into a statement its rows must begin.
const maxHeadBytes = 16 << 10

// parseBulk returns nil for any other statement.
func parseBulk(ctx *gms.Context, text string) *parsed {
	head := bulkHead.FindString(text[:min(len(text), maxHeadBytes)])
	if head == "" {
		return nil
	}
	bulk := readRows(text[len(head)-1:])
	if bulk == nil {
		return nil
	}
	tree, err := ast.ParseWithOptions(ctx, head+")", gms.LoadSqlMode(ctx).ParserOptions())
	if err != nil {
		return nil
	}
	return &parsed{text: text, tree: tree, bulk: bulk}
}

func skipSpace(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\n' || s[0] == '\t' || s[0] == '\r') {
		s = s[1:]
	}
	return s
}

// punctuation returns the next byte that is not a space, or 0 at the end, and what follows it.
func punctuation(s string) (byte, string) {
	if s = skipSpace(s); s == "" {
		return 0, ""
	}
	return s[0], s[1:]
}

func readRows(s string) *bulkInsert {
	bulk, mark := &bulkInsert{}, byte(',')
	for mark == ',' {
		if mark, s = punctuation(s); mark != '(' {
			return nil
		}
		start := len(bulk.values)
		for more := true; more; more = mark == ',' {
			value, rest, ok := readLiteral(skipSpace(s))
			if !ok {
				return nil
			}
			bulk.values = append(bulk.values, value)
			mark, s = punctuation(rest)
		}
		if start == 0 {
			bulk.width = len(bulk.values)
		}
		if mark != ')' || len(bulk.values)-start != bulk.width {
			return nil
		}
		if skipSpace(s) == "" {
			return bulk
		}
		mark, s = punctuation(s)
	}
	if mark != ';' || skipSpace(s) != "" {
		return nil
	}
	return bulk
}

func readLiteral(s string) (value any, rest string, ok bool) {
	switch {
	case s == "":
		return nil, "", false
	case s[0] == '\'':
		return readString(s[1:])
	case s[0] == '-' || s[0] >= '0' && s[0] <= '9':
		return readNumber(s)
	case strings.HasPrefix(s, "x'") || strings.HasPrefix(s, "X'"):
		digits, rest, closed := strings.Cut(s[2:], "'")
		b, err := hex.DecodeString(digits)
		return b, rest, closed && err == nil
	}
	for _, w := range bulkWords {
		if len(s) >= len(w.word) && strings.EqualFold(s[:len(w.word)], w.word) {
			return w.value, s[len(w.word):], true
		}
	}
	return nil, "", false
}

func readString(s string) (value any, rest string, ok bool) {
	const escapes, escaped = `0bnrtZ\'"`, "\x00\b\n\r\t\x1a\\'\""
	var unescaped []byte
	for quote := -1; ; {
		if quote < 0 {
			if quote = strings.IndexByte(s, '\''); quote < 0 {
				return nil, "", false
			}
		}
		end, meant := strings.IndexByte(s[:quote], '\\'), byte('\'')
		switch {
		case end >= 0:
			i := strings.IndexByte(escapes, s[end+1])
			if i < 0 {
				return nil, "", false
			}
			meant = escaped[i]
		case strings.HasPrefix(s[quote:], "''"):
			end = quote
		case unescaped == nil:
			return s[:quote], s[quote+1:], true
		default:
			return string(append(unescaped, s[:quote]...)), s[quote+1:], true
		}
		unescaped, s, quote = append(append(unescaped, s[:end]...), meant), s[end+2:], quote-end-2
	}
}

func readNumber(s string) (value any, rest string, ok bool) {
	const longest = 30
	end := strings.IndexFunc(s, func(r rune) bool { return (r < '0' || r > '9') && !strings.ContainsRune("+-.eE", r) })
	if end < 0 || end > longest {
		return nil, "", false
	}
	var err error
	switch number := s[:end]; {
	case number[0] == '-' && isZero(number): // whether it keeps its sign depends on its type
		return nil, "", false
	case strings.ContainsAny(number, "eE"):
		value, err = strconv.ParseFloat(number, 64)
	case strings.Contains(number, "."):
		value, _, err = apd.NewFromString(number)
	default:
		value, err = strconv.ParseInt(number, 10, 64)
	}
	return value, s[end:], err == nil
}

func isZero(number string) bool {
	value, err := strconv.ParseFloat(number, 64)
	return err == nil && value == 0
}

// insertBulk reports whether it could take the shorter way.
func (st *statement) insertBulk(ctx *gms.Context) (_ Outcome, done bool, _ error) {
	tree, bulk := st.parsed.tree.(*ast.Insert), st.parsed.bulk
	t, err := st.tableNamed(ctx, tree.Table)
	if err != nil || len(t.declared.Checks) > 0 || !st.pushdown {
		return Outcome{}, false, nil
	}
	places := t.bulkPlaces(tree.Columns)
	if len(places) != bulk.width {
		return Outcome{}, false, nil
	}
	width, count := len(t.definition.Columns), len(bulk.values)/bulk.width
	cells := make([]source.Value, count*width)
	for i, value := range bulk.values {
		place := places[i%bulk.width]
		var ok bool
		if cells[i/bulk.width*width+place], ok = t.columns[place].storeLiteral(ctx, value); !ok {
			return Outcome{}, false, nil
		}
	}
	e := t.edit()
	for row := range slices.Chunk(cells, width) {
		if err := e.insert(ctx, row); err != nil {
			return Outcome{}, true, err
		}
	}
	ctx.GetLastQueryInfo().RowCount.Store(int64(count))
	outcome := Outcome{Affected: uint64(count)}
	if count > 1 {
		outcome.Info = fmt.Sprintf("Records: %d  Duplicates: 0  Warnings: 0", count)
	}
	return outcome, true, nil
}

// bulkPlaces returns the places of the columns that are given, or nil if any column needs more than that.
func (t *table) bulkPlaces(names ast.Columns) (places []int) {
	given := make([]bool, len(t.columns))
	for _, name := range names {
		place := t.place(name.String())
		if place < 0 || given[place] {
			return nil
		}
		places, given[place] = append(places, place), true
	}
	for place, c := range t.columns {
		if len(names) == 0 {
			places, given[place] = append(places, place), true
		}
		if c.declared.AutoIncrement || given[place] && c.Derived || !given[place] && (c.NotNull || c.declared.Default != "") {
			return nil
		}
	}
	return places
}

func (c *column) storeLiteral(ctx *gms.Context, value any) (_ source.Value, ok bool) {
	var inRange gms.ConvertInRange
	var err error
	switch v := value.(type) {
	case nil:
		return nil, !c.NotNull
	case string:
		if c.Kind == source.JSON && json.Valid([]byte(v)) {
			value = jsonText(v)
		} else if text, ok := c.typ.(gms.StringType); ok && c.Kind == source.Text && int64(len(v)) <= text.MaxCharacterLength() &&
			text.CharacterSet() == gms.CharacterSet_utf8mb4 && !strings.HasSuffix(v, " ") {
			return value, utf8.ValidString(v)
		}
	case int64:
		if c.typ == types.Int64 || c.typ == types.Int32 && v >= math.MinInt32 && v <= math.MaxInt32 {
			return value, true
		}
	case []byte:
		if c.Kind != source.Bytes {
			return nil, false
		}
	default:
		if !types.IsNumber(c.typ) && c.typ != types.Boolean {
			return nil, false
		}
	}
	if number, ok := c.typ.(gms.RoundingNumberType); ok {
		value, inRange, err = number.ConvertRound(ctx, value)
	} else {
		value, inRange, err = c.typ.Convert(ctx, value)
	}
	if err == nil && inRange == gms.InRange {
		value, err = c.store(ctx, value)
	}
	return value, err == nil && inRange == gms.InRange
}
