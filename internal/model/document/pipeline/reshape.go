package pipeline

import (
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/project"
)

func compileProject(c *compiler, s *stage) error {
	spec, err := s.object(15969)
	if err != nil {
		return err
	}
	if spec.IsEmpty() {
		return errcode.New(51272, "Invalid $project :: caused by :: projection specification must have at least one field")
	}
	return c.project(s, spec)
}

func (c *compiler) project(s *stage, spec bson.Doc) error {
	p, err := project.Compile(spec, c.Env)
	if err != nil {
		return err
	}
	c.each(s, applying(p))
	paths, whole := p.Fields()
	if !whole {
		s.reads.add(paths, false)
		s.hides = true
	}
	untouched, excludes := keepsAllBut(fieldNames(spec)...), onlyExcludes(spec)
	s.keeps = func(field string) bool {
		v := spec.Get(field)
		return isFlag(v) && v.Truthy() || (excludes || field == "_id") && untouched(field)
	}
	s.reads.whole = whole && s.name != "$unset"
	return nil
}

func isFlag(v bson.Value) bool { return v.IsNumber() || isBool(v) }

func onlyExcludes(projection bson.Doc) bool {
	return !slices.ContainsFunc(projection.Values(), func(v bson.Value) bool { return !isFlag(v) || v.Truthy() })
}

func applying(p *project.Projection) func(bson.Doc) (bson.Doc, error) {
	var out bson.Doc
	return func(doc bson.Doc) (_ bson.Doc, err error) {
		out, err = p.Apply(out[:0], doc)
		return out, err
	}
}

func fieldNames(doc bson.Doc) (names []string) {
	for name := range doc.All() {
		names = append(names, name)
	}
	return names
}

func compileUnset(c *compiler, s *stage) error {
	names := []bson.Value{s.spec}
	if isArray(s.spec) {
		names = s.spec.Doc().Values()
	} else if !isString(s.spec) {
		return errcode.New(31002, "$unset specification must be a string or an array")
	}
	if len(names) == 0 {
		return errcode.New(31119, "$unset specification must name at least one field")
	}
	for _, name := range names {
		if !isString(name) {
			return errcode.New(31120, "$unset specification must hold only strings")
		}
	}
	b := bson.NewBuilder(nil)
	for _, name := range names {
		if strings.Contains(name.Text(), "\x00") {
			return errcode.New(9527900, "$unset cannot name a field that holds a null byte")
		}
		b.Add(name.Text(), bson.Bool(false))
	}
	return c.project(s, b.Doc())
}

func compileAddFields(c *compiler, s *stage) error {
	spec, err := s.object(40272)
	if err != nil {
		return err
	}
	apply, err := c.addFields(s, spec)
	c.each(s, apply)
	s.keeps = keepsAllBut(fieldNames(spec)...)
	return err
}

// addFields compiles, as part of s, what $addFields does with spec.
func (c *compiler) addFields(s *stage, spec bson.Doc) (func(bson.Doc) (bson.Doc, error), error) {
	p, err := project.CompileAddFields(spec, c.Env)
	if err != nil {
		return nil, err
	}
	// The fields that are set count as read, since the old ones decide where the new ones go.
	s.reads.add(fieldNames(spec), false)
	for _, v := range spec.All() {
		if _, err := c.expression(s, v); err != nil {
			s.reads.whole = true // a nested specification need not be an expression
		}
	}
	return applying(p), nil
}

func compileReplaceRoot(c *compiler, s *stage) error {
	var root bson.Value
	if err := s.options(40229, option{"newRoot", bson.TypeMissing, true, &root}); err != nil {
		return err
	}
	return c.replaceRoot(s, root)
}

func compileReplaceWith(c *compiler, s *stage) error { return c.replaceRoot(s, s.spec) }

func (c *compiler) replaceRoot(s *stage, spec bson.Value) error {
	root, err := c.expression(s, spec)
	s.hides = true
	c.each(s, func(doc bson.Doc) (bson.Doc, error) {
		v, err := root.Eval(doc)
		if err != nil {
			return nil, err
		}
		return asRoot(s, v)
	})
	return err
}

func asRoot(s *stage, v bson.Value) (bson.Doc, error) {
	if !isObject(v) {
		return nil, errcode.New(40228, "%s needs an object for each document, but found %v of type %s", s.name, v, v.Type)
	}
	return v.Doc(), nil
}

// The values of the variables that $redact defines.
var descend, prune, keep = bson.String("descend"), bson.String("prune"), bson.String("keep")

func compileRedact(c *compiler, s *stage) (err error) {
	defer c.restoreScope(c.Env.Variables)
	c.define("DESCEND").Value, c.define("PRUNE").Value, c.define("KEEP").Value = descend, prune, keep
	root := c.define("redactedRoot")
	r := &redactor{}
	// Field paths start at the object being judged, while $$ROOT stays the whole document.
	if r.verdict, err = expr.Compile(renameRoot(s.spec, "$$"+root.Name), c.Env); err != nil {
		return err
	}
	s.reads.whole = true
	c.each(s, func(doc bson.Doc) (bson.Doc, error) {
		root.Value, r.out = bson.Document(doc), bson.NewBuilder(r.out.Buf[:0])
		if kept, err := r.object(doc); !kept {
			return nil, err
		}
		return r.out.Doc(), nil
	})
	return nil
}

// renameRoot returns an expression that reads the given variable wherever spec reads $$ROOT.
func renameRoot(spec bson.Value, variable string) bson.Value {
	if isString(spec) && within(spec.Text(), "$$ROOT") {
		return bson.String(variable + strings.TrimPrefix(spec.Text(), "$$ROOT"))
	}
	if !spec.IsContainer() {
		return spec
	}
	b := bson.NewBuilder(nil)
	for name, v := range spec.Doc().All() {
		if name != "$literal" && name != "$const" {
			v = renameRoot(v, variable)
		}
		b.Add(name, v)
	}
	renamed, _ := bson.ReadValue(spec.Type, b.Doc())
	return renamed
}

type redactor struct {
	verdict expr.Expr
	out     bson.Builder
}

// object writes the fields that are left of doc, and reports whether doc itself is.
func (r *redactor) object(doc bson.Doc) (bool, error) {
	switch verdict, err := r.verdict.Eval(doc); {
	case err != nil, bson.Identical(verdict, prune):
		return false, err
	case bson.Identical(verdict, keep):
		r.out.AddAll(doc)
		return true, nil
	case !bson.Identical(verdict, descend):
		return false, errcode.New(17053, "$redact's expression must give $$KEEP, $$DESCEND or $$PRUNE, but gave %v", verdict)
	}
	for name, v := range doc.All() {
		if _, err := r.field(name, v); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r *redactor) field(name string, v bson.Value) (bool, error) {
	if !v.IsContainer() {
		r.out.Add(name, v)
		return true, nil
	}
	start := len(r.out.Buf)
	mark := r.out.Open(name, v.Type)
	if isObject(v) {
		if kept, err := r.object(v.Doc()); !kept {
			r.out.Buf = r.out.Buf[:start]
			return false, err
		}
	} else {
		n := 0
		for _, element := range v.Doc().All() {
			if kept, err := r.field(strconv.Itoa(n), element); err != nil {
				return false, err
			} else if kept {
				n++
			}
		}
	}
	r.out.Close(mark)
	return true, nil
}
