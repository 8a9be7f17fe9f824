package match

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/regex"
)

func init() {
	pathOperators["$regex"] = parser.regex
	pathOperators["$options"] = func(_ parser, o operand) (*Node, error) {
		if o.siblings.Get("$regex").IsMissing() {
			return nil, badValue("$options needs a $regex")
		}
		return nil, nil
	}
}

func (p parser) regex(o operand) (*Node, error) {
	var pattern, options string
	for name, v := range o.siblings.All() {
		switch {
		case name != "$regex" && name != "$options":
		case name == "$regex" && v.Type == bson.TypeRegex:
			var own string
			if pattern, own = v.Regex(); own != "" && options != "" {
				return nil, errcode.New(51074, "options set in both $regex and $options")
			}
			options += own
		case v.Type != bson.TypeString:
			return nil, badValue("%s has to be a string", name)
		case name == "$regex":
			pattern = v.Text()
		case options != "":
			return nil, errcode.New(51075, "options set in both $regex and $options")
		default:
			options = v.Text()
		}
	}
	switch {
	case strings.Contains(pattern, "\x00"):
		return nil, badValue("a regular expression cannot hold a null byte")
	case strings.Contains(options, "\x00"):
		return nil, errcode.New(regex.CodeInvalidOption, "the options of a regular expression cannot hold a null byte")
	}
	return p.regexNode(o.path, bson.Regex(pattern, options))
}

func (p parser) regexNode(path string, pattern bson.Value) (*Node, error) {
	if err := p.env.Check(); err != nil {
		return nil, err
	}
	re, err := regex.Compile(pattern.Regex())
	if err != nil {
		return nil, err
	}
	return p.node(Regex, operand{path: path, value: pattern}, testFunc(func(v bson.Value) (bool, error) {
		if v.IsText() {
			return re.Match(p.env, v.Text())
		}
		return bson.Identical(v, pattern), nil
	})), nil
}
