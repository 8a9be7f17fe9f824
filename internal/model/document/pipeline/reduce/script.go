package reduce

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/script"
)

// scripted is $accumulator, whose steps are JavaScript functions.
func scripted(r *Reducer, arg bson.Value) error {
	if arg.Type != bson.TypeDoc {
		return errcode.New(4544703, "$accumulator needs an object, but found %s", arg.Type)
	}
	code, initArgs := map[string]string{}, bson.ArrayOf()
	for name, v := range arg.Doc().All() {
		var err error
		switch name {
		case "init", "accumulate", "merge", "finalize":
			code[name], err = r.source(name, v)
		case "initArgs":
			initArgs = v
		case "accumulateArgs":
			err = r.setInput(v)
		case "lang":
			err = checkLanguage(v)
		default:
			err = errcode.New(4544706, "$accumulator has no argument called '%s'", name)
		}
		if err != nil {
			return err
		}
	}
	required := []string{"init", "accumulate", "merge", "accumulateArgs"}
	if i := slices.IndexFunc(required, func(name string) bool { return arg.Doc().Get(name).IsMissing() }); i >= 0 {
		return errcode.New(4544707+errcode.Code(i), "$accumulator needs the argument '%s'", required[i])
	}
	start, err := expr.Compile(initArgs, r.env)
	if err != nil {
		return err
	}
	steps, err := script.CompileReducer(code["init"], code["accumulate"], code["finalize"], r.env)
	r.Grows = true
	r.create = func(key bson.Doc) (accum.Accumulator, error) {
		args, err := start.Eval(key)
		if err != nil {
			return nil, err
		}
		return steps.New(args)
	}
	return err
}

func (r *Reducer) source(name string, spec bson.Value) (string, error) {
	v, err := Constant(spec, r.env, 4544701, "the '"+name+"' of $accumulator")
	if err != nil {
		return "", err
	}
	if v.Type != bson.TypeString && v.Type != bson.TypeCode {
		return "", errcode.New(4544702, "$accumulator needs a string or code as '%s', but found %s", name, v.Type)
	}
	return v.Text(), nil
}

func checkLanguage(lang bson.Value) error {
	if lang.Type != bson.TypeString {
		return errcode.New(4544704, "$accumulator needs a string as 'lang', but found %s", lang.Type)
	}
	if lang.Text() != "js" {
		return errcode.New(4544705, "$accumulator knows only the language 'js'")
	}
	return nil
}
