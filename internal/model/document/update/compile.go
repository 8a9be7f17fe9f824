package update

import (
	"regexp"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/match"
)

// maxPathParts is MongoDB's limit on the parts of a path in an update.
const maxPathParts = 255

// operator checks the operand that is given for one field, and returns what changes that field.
type operator func(env *eval.Env, operand bson.Value) (modifier, error)

// operators is every update operator but $rename, which has two paths.
var operators = map[string]operator{
	"$set":         anyOperand(set),
	"$setOnInsert": anyOperand(setOnInsert),
	"$unset":       anyOperand(unset),
	"$min":         anyOperand(keepLesser),
	"$max":         anyOperand(keepGreater),
	"$inc":         numericOperand("$inc", increment),
	"$mul":         numericOperand("$mul", multiply),
	"$bit":         compileBit,
	"$currentDate": compileCurrentDate,
	"$push":        compilePush,
	"$addToSet":    compileAddToSet,
	"$pop":         compilePop,
	"$pull":        compilePull,
	"$pullAll":     compilePullAll,
}

type arrayFilter struct {
	filter *match.Filter
	used   bool
}

type compiler struct {
	update  *Update
	filters map[string]*arrayFilter
}

func failedToParse(format string, args ...any) error {
	return errcode.New(errcode.FailedToParse, format, args...)
}

func (c *compiler) operators(spec bson.Doc) error {
	for name, fields := range spec.All() {
		op := operators[name]
		switch {
		case op == nil && name != "$rename":
			return failedToParse("Unknown modifier: %s. Expected an update operator, or a pipeline as an array", name)
		case fields.Type != bson.TypeDoc:
			return failedToParse("Modifiers operate on fields, so %s needs an object and not %v", name, fields)
		}
		for path, operand := range fields.Doc().All() {
			if err := c.field(op, path, operand); err != nil {
				return err
			}
		}
	}
	for name, f := range c.filters {
		if !f.used {
			return failedToParse("The array filter for identifier '%s' was not used in the update %v", name, spec)
		}
	}
	c.update.root.sortAll()
	return nil
}

func (c *compiler) field(op operator, path string, operand bson.Value) error {
	if err := c.update.env.Step(); err != nil {
		return err
	}
	if op == nil {
		return c.rename(path, operand)
	}
	if err := c.checkPath(path); err != nil {
		return err
	}
	modify, err := op(c.update.env, operand)
	if err != nil {
		return err
	}
	return c.addLeaf(path, modify, operand)
}

func (c *compiler) addLeaf(path string, modify modifier, operand bson.Value) error {
	leaf := c.update.root.insert(path, c.part)
	if leaf == nil {
		return errcode.New(errcode.ConflictingUpdateOperators, "Updating the path '%s' would create a conflict with another", path)
	}
	leaf.modify, leaf.operand, leaf.path = modify, operand, path
	return nil
}

func kindOf(part string) partKind {
	switch {
	case part == "$":
		return positional
	case strings.HasPrefix(part, "$[") && strings.HasSuffix(part, "]"):
		return elements
	}
	return named
}

func identifier(part string) string { return part[len("$[") : len(part)-len("]")] }

func (c *compiler) part(name string) node {
	n := node{name: name, kind: kindOf(name)}
	if n.kind == elements && identifier(name) != "" {
		n.filter = c.filters[identifier(name)].filter
	}
	return n
}

func checkParts(path string) error {
	switch {
	case path == "" || path[0] == '.' || path[len(path)-1] == '.' || strings.Contains(path, ".."):
		return errcode.New(errcode.EmptyFieldName, "The update path '%s' contains an empty field name, which is not allowed.", path)
	case strings.Count(path, ".") >= maxPathParts:
		return errcode.New(10396001, "an update path has more than %d parts", maxPathParts)
	}
	return nil
}

func (c *compiler) checkPath(path string) error {
	if err := checkParts(path); err != nil || !strings.Contains(path, "$") {
		return err
	}
	hasPositional := false
	for i, part := range strings.Split(path, ".") {
		switch kind := kindOf(part); {
		case kind == named:
		case i == 0:
			return badValue("the path '%s' cannot start with a positional element", path)
		case kind == positional && hasPositional:
			return badValue("Too many positional (i.e. '$') elements found in path '%s'", path)
		case kind == positional:
			hasPositional, c.update.positional = true, true
		case identifier(part) == "":
		case c.filters[identifier(part)] == nil:
			return badValue("No array filter found for identifier '%s' in path '%s'", identifier(part), path)
		default:
			c.filters[identifier(part)].used = true
		}
	}
	return nil
}

var validIdentifier = regexp.MustCompile(`^[a-z][a-zA-Z0-9]*$`)

func compileArrayFilters(specs []bson.Doc, env *eval.Env) (map[string]*arrayFilter, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	filters := map[string]*arrayFilter{}
	for _, spec := range specs {
		filter, err := match.CompileWith(spec, env, 0)
		if err != nil {
			return nil, err
		}
		paths, _ := filter.Fields()
		if len(paths) == 0 {
			return nil, failedToParse("an array filter needs a top-level field name, and %v has none", spec)
		}
		name, _, _ := strings.Cut(paths[0], ".")
		for _, path := range paths {
			if other, _, _ := strings.Cut(path, "."); other != name {
				return nil, failedToParse("an array filter needs a single top-level field name, not '%s' and '%s'", name, other)
			}
		}
		switch {
		case !validIdentifier.MatchString(name):
			return nil, badValue("an array filter's name is a lowercase letter and then letters and digits, not '%s'", name)
		case filters[name] != nil:
			return nil, failedToParse("Found multiple array filters with the same top-level field name %s", name)
		}
		filters[name] = &arrayFilter{filter: filter}
	}
	return filters, nil
}
