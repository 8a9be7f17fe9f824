package expr

import (
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/regex"
)

var regexOperators = map[string]parser{
	"$regexFind":    searching(bson.Null, regexFind),
	"$regexFindAll": searching(bson.Array(bson.Empty), regexFindAll),
	"$regexMatch":   searching(bson.Bool(false), regexMatch),
}

var regexSignature = signature{51103, 31024, []parameter{{"input", 31022}, {"regex", 31023}, {"options", optional}}}

// searching is an operator that looks for a pattern. It gives ifNull if either is nullish.
func searching(ifNull bson.Value, search func(op *operation, re *regex.Regex, input string) (bson.Value, error)) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		operands, err := c.fields(name, spec, regexSignature)
		if err != nil {
			return nil, err
		}
		var cache regexCache
		op := c.operation(name, operands, func(op *operation, v []bson.Value) (bson.Value, error) {
			re, err := cache.compile(op, v[1], v[2])
			switch {
			case err != nil:
				return bson.Missing, err
			case v[0].Type != bson.TypeString && !v[0].IsNullish():
				return op.wrongType(51104, "a string as 'input'", v[0])
			case re == nil || v[0].IsNullish():
				return ifNull, nil
			}
			return search(op, re, v[0].Text())
		})
		if allConstant(operands[1:]) && c.foldError == nil {
			pattern, _ := Constant(operands[1])
			options, _ := Constant(operands[2])
			_, c.foldError = cache.compile(op, pattern, options)
		}
		return c.fold(op), nil
	}
}

// regexCache holds the last pattern that an operation compiled.
type regexCache struct {
	pattern, options string
	compiled         *regex.Regex
}

// compile returns nil for a nullish pattern.
func (c *regexCache) compile(op *operation, patternValue, optionsValue bson.Value) (*regex.Regex, error) {
	var pattern, options string
	switch {
	case patternValue.Type == bson.TypeRegex:
		pattern, options = patternValue.Regex()
	case patternValue.Type == bson.TypeString:
		pattern = patternValue.Text()
	case !patternValue.IsNullish():
		return nil, op.errorf(51105, "needs a string or a regex as 'regex', but found %s", patternValue.Type)
	}
	switch {
	case optionsValue.IsNullish():
	case optionsValue.Type != bson.TypeString:
		return nil, op.errorf(51106, "needs a string as 'options', but found %s", optionsValue.Type)
	case options != "":
		return nil, op.errorf(51107, "was given options in both 'regex' and 'options'")
	default:
		options = optionsValue.Text()
	}
	switch {
	case c.compiled != nil && c.pattern == pattern && c.options == options && !patternValue.IsNullish():
		return c.compiled, nil
	case strings.Contains(pattern, "\x00"):
		return nil, op.errorf(51109, "cannot take a null byte in a pattern")
	case strings.Contains(options, "\x00"):
		return nil, op.errorf(51110, "cannot take a null byte in options")
	}
	if patternValue.IsNullish() {
		return nil, nil
	}
	re, err := regex.Compile(pattern, options)
	if errcode.Of(err) == regex.CodeInvalidPattern {
		err = errcode.New(51111, "Invalid Regex in %s: %v", op.name, err)
	}
	if err != nil {
		return nil, err
	}
	*c = regexCache{strings.Clone(pattern), strings.Clone(options), re}
	return re, nil
}

func regexMatch(op *operation, re *regex.Regex, input string) (bson.Value, error) {
	matched, err := re.Match(op.env, input)
	return bson.Bool(matched), err
}

func regexFind(op *operation, re *regex.Regex, input string) (bson.Value, error) {
	offsets, err := re.Search(op.env, input).Find(0)
	if err != nil || offsets == nil {
		return bson.Null, err
	}
	return op.describeMatch(input, offsets, utf8.RuneCountInString(input[:offsets[0]]))
}

func regexFindAll(op *operation, re *regex.Regex, input string) (bson.Value, error) {
	var matches arrayBuilder
	search := re.Search(op.env, input)
	// index counts the code points before byte counted.
	from, counted, index := 0, 0, 0
	for more := true; more; more = from < len(input) && !matches.full {
		if err := op.env.Step(); err != nil {
			return bson.Missing, err
		}
		offsets, err := search.Find(from)
		if err != nil {
			return bson.Missing, err
		}
		if offsets == nil {
			break
		}
		index += utf8.RuneCountInString(input[counted:offsets[0]])
		counted, from = offsets[0], offsets[1]
		match, err := op.describeMatch(input, offsets, index)
		if err != nil {
			return bson.Missing, err
		}
		matches.push(match)
		if offsets[0] == offsets[1] {
			from += codePointOffset(input[from:], 1)
		}
	}
	return matches.finish(op)
}

func (op *operation) describeMatch(input string, offsets []int, index int) (bson.Value, error) {
	var groups arrayBuilder
	for i := 2; i < len(offsets); i += 2 {
		if offsets[i] < 0 {
			groups.push(bson.Null)
		} else {
			groups.push(bson.String(input[offsets[i]:offsets[i+1]]))
		}
	}
	captures, err := groups.finish(op)
	b := bson.NewBuilder(nil)
	b.Add("match", bson.String(input[offsets[0]:offsets[1]]))
	b.Add("idx", bson.Int(index))
	b.Add("captures", captures)
	return bson.Document(b.Doc()), err
}
