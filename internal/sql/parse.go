//go:build gms_pure_go

package sql

import (
	"errors"
	"reflect"
	"regexp"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/dolthub/vitess/go/vt/vterrors"

	"github.com/steledb/stele/internal/sql/amend"
	"github.com/steledb/stele/internal/sql/source"
)

const (
	// maxWords bounds the depth of a statement before it has been parsed, since the parser recurses too.
	maxWords = 1_000_000
	// maxRewritten bounds the time that a statement is given once it has failed to parse.
	maxRewritten = 256 << 10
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
)

var leadingWords = regexp.MustCompile(`^` + spacePattern + `*(?:/\*!\d*\s*)?(\w+(?:\s+\w+)?)`)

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

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func unquote(name string) string {
	if !strings.HasPrefix(name, "`") {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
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
