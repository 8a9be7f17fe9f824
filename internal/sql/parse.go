//go:build gms_pure_go

package sql

import (
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	gms "github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/dolthub/vitess/go/vt/vterrors"

	"github.com/steledb/stele/internal/sql/amend"
	"github.com/steledb/stele/internal/sql/source"
)

const (
	// maxDepth bounds the recursion of everything that walks a statement. Each operator of a + b + c is a level.
	maxDepth = 2000
	// maxWords bounds the depth of a statement before it has been parsed, since the parser recurses too.
	maxWords = 1_000_000
	// maxRewritten bounds the time that a statement is given once it has failed to parse.
	maxRewritten = 256 << 10
	maxTables    = 61
	maxKeep      = 100 * 365 * day
	day          = 24 * time.Hour
	// ngramComment marks an n-gram index in SQL that other clients can parse.
	ngramComment = "ngram"
)

// parsed is one statement.
type parsed struct {
	text string
	// tree is nil for a comment.
	tree    ast.Statement
	markers int
	// tables counts what its FROM clauses name.
	tables int
	// locking says that it reads FOR UPDATE or FOR SHARE.
	locking bool
	// repeats says that its plan may have copies of its parts.
	repeats bool
	// ansiQuotes says that its double quotes are around names.
	ansiQuotes bool
	// retention is what an ALTER TABLE or a CREATE TABLE says to keep.
	retention *source.Retention
	// bulk, if set, has the rows of an INSERT that tree leaves out.
	bulk *bulkInsert
}

const (
	spacePattern = `(?:\s|/\*[^!](?s:.*?)\*/|(?:--\s|#)[^\n]*\n)`
	namePattern  = "(?:`(?:[^`]|``)+`|[\\pL\\pN_$]+)"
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
	keepComment  = regexp.MustCompile(`(?i)/\* ` + keepPattern + ` \*/[\s;]*$`)
	leadingWords = regexp.MustCompile(`^` + spacePattern + `*(?:/\*!\d*\s*)?(\w+(?:\s+\w+)?)`)
)

// Clauses that the parser reads and forgets.
var (
	chainOrRelease     = regexp.MustCompile(`(?i)\b(?:AND\s+CHAIN|(?:COMMIT|ROLLBACK|WORK|CHAIN)\s+RELEASE)\b`)
	consistentSnapshot = regexp.MustCompile(`(?i)\bCONSISTENT\s+SNAPSHOT\b`)
)

var keepUnits = []struct {
	name   string
	length time.Duration
}{{"DAY", day}, {"HOUR", time.Hour}, {"MINUTE", time.Minute}, {"SECOND", time.Second}, {"WEEK", 7 * day}}

// parse returns the first statement of text, and the rest unless that is blank.
func parse(ctx *gms.Context, text string) (p *parsed, rest string, err error) {
	if p = parseBulk(ctx, text); p != nil {
		return p, "", nil
	}
	return parseFully(ctx, text)
}

func parseFully(ctx *gms.Context, text string) (p *parsed, rest string, err error) {
	if strings.TrimSpace(text) == "" {
		return nil, "", failf(codeEmptyQuery, "Query was empty")
	}
	if len(text) > maxWords && countWords(text) > maxWords {
		return nil, "", failf(codeTooDeep, "A request may have %d words and operators, besides its values", maxWords)
	}
	options := gms.LoadSqlMode(ctx).ParserOptions()
	p = &parsed{ansiQuotes: options.AnsiQuotes}
	tree, end, err := ast.ParseOneWithOptions(ctx, text, options)
	if _, sets := tree.(*ast.Set); (sets || err != nil) && setPassword.MatchString(text) {
		if tree, end, err = parseSetPassword(ctx, text, options); err != nil {
			return nil, "", errPasswordSyntax
		}
	} else if err != nil && !errors.Is(err, ast.ErrEmpty) {
		tree, end, err = p.parseExtension(ctx, text, options)
	}
	if err != nil && !errors.Is(err, ast.ErrEmpty) {
		rewritten, length := amend.Dialect(text[:min(len(text), maxRewritten)])
		if again, _, failure := ast.ParseOneWithOptions(ctx, rewritten, options); failure == nil && length < maxRewritten {
			tree, end, err = again, length, nil
		}
	}
	if err != nil && !errors.Is(err, ast.ErrEmpty) {
		if syntax, ok := vterrors.AsSyntaxError(err); ok {
			err = errors.New(syntax.Message)
		}
		return nil, "", failf(codeSyntax, "You have an error in your SQL syntax: %.1000v", err)
	}
	if end <= 0 || end > len(text) {
		end = len(text)
	}
	p.tree, p.text = tree, text[:end]
	if ddl, ok := tree.(*ast.DDL); ok && ddl.Action == ast.CreateStr {
		if m := keepComment.FindStringSubmatch(p.text); m != nil {
			if p.retention, err = readRetention(m[1], m[2], m[3]); err != nil {
				return nil, "", err
			}
		}
	}
	if err := p.inspect(reflect.ValueOf(tree), 0); err != nil {
		return nil, "", err
	}
	if p.repeats {
		if err := checkExpansion(tree); err != nil {
			return nil, "", err
		}
	}
	amend.Statement(tree)
	return p, strings.TrimLeft(text[end:], "; \t\r\n"), nil
}

// countWords counts the tokens that a list of values does not have.
func countWords(text string) (words int) {
	tokens := ast.NewStringTokenizer(text)
	for last := 0; words <= maxWords; {
		token, _ := tokens.Scan()
		switch token {
		case 0:
			return words
		case '(', ')', ',', ast.STRING, ast.INTEGRAL, ast.FLOAT, ast.HEX, ast.HEXNUM, ast.NULL, ast.TRUE, ast.FALSE:
		default:
			if sign := token == '-' && (last == '(' || last == ','); !sign {
				words++
			}
		}
		last = token
	}
	return words
}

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

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func unquote(name string) string {
	if !strings.HasPrefix(name, "`") {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
}

// inspect visits every node of the tree, which the parser's own Walk does not. It counts markers, refuses clauses,
// and turns MATCH into a call of Stele's own function.
func (p *parsed) inspect(v reflect.Value, depth int) error {
	switch v.Kind() {
	case reflect.Interface:
		if match, ok := v.Interface().(*ast.MatchExpr); ok {
			call, err := matchCall(match)
			if err != nil {
				return err
			}
			v.Set(reflect.ValueOf(call))
		}
		return p.inspect(v.Elem(), depth)
	case reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		if depth > maxDepth {
			return failf(codeTooDeep, "A statement may be %d levels deep, with each operator of a + b + c as a level", maxDepth)
		}
		if value, ok := v.Interface().(*ast.SQLVal); ok {
			if value.Type == ast.ValArg {
				p.markers = max(p.markers, markerNumber(value))
			}
			return nil
		}
		if err := p.checkClause(v.Interface()); err != nil {
			return err
		}
		return p.inspect(v.Elem(), depth+1)
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			if err := p.inspect(v.Index(i), depth); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && v.Type() != reflect.TypeFor[ast.AuthInformation](); i++ {
			if field := v.Field(i); field.CanInterface() {
				if err := p.inspect(field, depth); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// markerNumber counts from 1.
func markerNumber(marker *ast.SQLVal) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(string(marker.Val), ":v"))
	return n
}

func (p *parsed) checkClause(node any) error {
	returning := 0
	switch n := node.(type) {
	case *ast.With:
		p.repeats = true
		for _, table := range n.Ctes {
			query, _ := table.Expr.(*ast.Subquery)
			if union, ok := query.Select.(*ast.SetOp); ok && n.Recursive && union.Limit != nil && union.Limit.Offset != nil {
				return unsupported("OFFSET in a recursive query") // the binder would drop it
			}
		}
	case *ast.RangeCond:
		p.repeats = true
	case *ast.ComparisonExpr:
		_, column := n.Left.(*ast.ColName)
		p.repeats = p.repeats || !column
	case *ast.AliasedTableExpr:
		p.tables++
	case *ast.ColumnDefinition:
		if strings.EqualFold(n.Type.Type, "time") {
			n.Type.Length = nil // every TIME has six digits, and the library refuses to be told of fewer
		}
	case *ast.Into:
		if len(n.Variables) == 0 {
			return unsupported("INTO OUTFILE and INTO DUMPFILE: use `stele export`")
		}
	case *ast.Select:
		if len(n.From) > maxTables {
			return failf(codeTooManyTables, "Too many tables; a join can use %d", maxTables)
		}
	case *ast.Commit, *ast.Rollback:
		if chainOrRelease.MatchString(p.text) {
			return unsupported("AND CHAIN and RELEASE")
		}
	case *ast.Lock:
		if strings.Contains(n.Type, "skip locked") {
			return unsupported("SKIP LOCKED")
		}
		p.locking = p.locking || n.Type != ""
	case *ast.ForeignKeyDefinition:
		return unsupported("foreign keys")
	case *ast.PartitionOption, *ast.PartitionSpec:
		return unsupported("partitions")
	case *ast.Insert:
		returning = len(n.Returning)
	case *ast.Update:
		returning = len(n.Returning)
	case *ast.Delete:
		returning = len(n.Returning)
	}
	if returning > 0 {
		return unsupported("RETURNING")
	}
	return nil
}

// refusal names a statement that is not supported.
func (p *parsed) refusal() error {
	if _, ok := p.tree.(*ast.Load); ok {
		return unsupported("LOAD DATA: use `stele import`")
	}
	if m := leadingWords.FindStringSubmatch(p.text); m != nil {
		return unsupported("%.60s", strings.ToUpper(m[1]))
	}
	return unsupported("%.60s", p.text)
}
