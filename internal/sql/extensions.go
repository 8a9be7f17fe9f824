//go:build gms_pure_go

package sql

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	gms "github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/source"
)

const (
	maxKeep = 100 * 365 * day
	day     = 24 * time.Hour
	// ngramComment marks an n-gram index in SQL that other clients can parse.
	ngramComment = "ngram"
	keepPattern  = `KEEP\s+(?:FOREVER|(\d+)\s+(SECOND|MINUTE|HOUR|DAY|WEEK)S?(?:\s+BY\s+(` + namePattern + `))?)`
)

// Stele's own syntax, and the one clause of MySQL's that the parser lacks. They are tried only once it has failed.
var (
	alterKeep = regexp.MustCompile(`(?i)^` + spacePattern + `*ALTER\s+TABLE\s+(` + namePattern + `(?:\s*\.\s*` + namePattern + `)?)\s*` +
		keepPattern + spacePattern + `*(?:;|$)`)
	createNGram = regexp.MustCompile(`(?i)^` + spacePattern + `*CREATE\s+(NGRAM)\s+INDEX\b`)
	withParser  = regexp.MustCompile(`(?is)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`[^`]*`|" +
		"/\\*!\\d*\\s*WITH\\s+PARSER\\s+`?ngram`?\\s*\\*/|\\bWITH\\s+PARSER\\s+(?:`ngram`|ngram\\b)")
	// keepComment is how SHOW CREATE TABLE gives the retention.
	keepComment = regexp.MustCompile(`(?i)/\* ` + keepPattern + ` \*/[\s;]*$`)
)

var keepUnits = []struct {
	name   string
	length time.Duration
}{{"DAY", day}, {"HOUR", time.Hour}, {"MINUTE", time.Minute}, {"SECOND", time.Second}, {"WEEK", 7 * day}}

// parseExtension blanks out what the parser does not know, so that positions stay as they are.
func (p *parsed) parseExtension(ctx *gms.Context, text string, options ast.ParserOptions) (ast.Statement, int, error) {
	if m := alterKeep.FindStringSubmatch(text); m != nil {
		tree, err := ast.Parse("TRUNCATE TABLE " + m[1])
		if err != nil {
			return nil, 0, err
		}
		p.retention, err = readRetention(m[2], m[3], m[4])
		return &ast.AlterTable{Table: tree.(*ast.DDL).Table}, len(m[0]), err
	}
	ngram := createNGram.FindStringSubmatchIndex(text)
	if ngram != nil {
		text = text[:ngram[2]] + strings.Repeat(" ", ngram[3]-ngram[2]) + text[ngram[3]:]
	}
	text = withParser.ReplaceAllStringFunc(text, func(match string) string {
		if strings.ContainsAny(match[:1], "'\"`") {
			return match
		}
		return strings.Repeat(" ", len(match))
	})
	tree, end, err := ast.ParseOneWithOptions(ctx, text, options)
	if alter, ok := tree.(*ast.AlterTable); ok && ngram != nil {
		spec := alter.Statements[0].IndexSpec
		spec.Options = []*ast.IndexOption{{Name: "comment", Value: ast.NewStrVal([]byte(ngramComment))}}
	}
	return tree, end, err
}

func readRetention(count, unit, column string) (*source.Retention, error) {
	retention := &source.Retention{Column: unquote(column)}
	n, _ := strconv.ParseInt(count, 10, 64) // past its range it gives the largest
	for _, u := range keepUnits {
		if strings.EqualFold(u.name, unit) {
			if n < 1 || n > int64(maxKeep/u.length) {
				return nil, errors.New("KEEP takes a time from 1 second to 100 years, or FOREVER")
			}
			retention.Keep = time.Duration(n) * u.length
		}
	}
	return retention, nil
}

func formatRetention(retention source.Retention) string {
	unit := keepUnits[0]
	for i := 1; retention.Keep%unit.length != 0 && unit.length > time.Second; i++ {
		unit = keepUnits[i]
	}
	text := "KEEP " + strconv.FormatInt(int64(retention.Keep/unit.length), 10) + " " + unit.name + "S"
	if retention.Column != "" {
		text += " BY " + quote(retention.Column)
	}
	return text
}
