package project

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// CompileAddFields prepares an $addFields or $set stage, in which every value is an expression.
func CompileAddFields(spec bson.Doc, env *eval.Env) (*Projection, error) {
	p := &Projection{env: env}
	err := p.addFields(nil, spec)
	if code := errcode.Of(err); code == codeBelowLeaf || code == codeTaken {
		return nil, errcode.New(40176, "specification contains two conflicting paths: %v", err)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Projection) addFields(parents []string, spec bson.Doc) error {
	for name, v := range spec.All() {
		if len(parents) > 0 && strings.Contains(name, ".") {
			return errcode.New(40183, "cannot use dotted field name '%s' in a sub object", name)
		}
		path, err := extend(parents, name)
		if err != nil {
			return err
		}
		if err := p.addField(path, v); err != nil {
			return err
		}
	}
	return nil
}

func (p *Projection) addField(path []string, v bson.Value) error {
	if v.Type != bson.TypeDoc || v.Doc().IsEmpty() {
		return p.expression(path, v)
	}
	for name := range v.Doc().All() {
		if !strings.HasPrefix(name, "$") {
			continue
		}
		if v.Doc().Len() > 1 {
			return errcode.New(40181, "an expression specification must contain exactly one field, unlike %v", v)
		}
		return p.expression(path, v)
	}
	return p.addFields(path, v.Doc())
}
