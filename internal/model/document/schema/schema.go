// Package schema checks documents against MongoDB's dialect of JSON Schema, draft 4.
//   - A keyword passes every value that is not of the type it is about.
//   - Values compare without a collation, and objects without regard to the order of fields.
//   - One piece of code decides a keyword and explains its failure, so the two cannot disagree.
package schema

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// Schema is a compiled schema. It points into the bytes it was compiled from, and belongs to
// its [eval.Env].
type Schema struct {
	env   *eval.Env
	spec  bson.Doc
	rules []rule
}

type rule struct {
	*keyword
	check check
}

// check returns nil if v passes. Otherwise it returns the fields that say why not, which may
// be left out unless the run explains.
type check func(r *run, v bson.Value) bson.Doc

// keyword is one of the words that a schema may hold.
type keyword struct {
	name string
	// about is the type that it tests, or missing for all. Any numeric type stands for the four.
	about bson.Type
	// operand is the type that it takes, or missing if compile checks that.
	operand bson.Type
	// compile is nil for a keyword that tests nothing by itself.
	compile func(s *Schema, name string, operand bson.Value) (check, error)
}

// keywords is in the order in which MongoDB reports failures. It is set in init because
// keywords hold schemas, and so refer back to it.
var keywords []keyword

func init() {
	const (
		anything = bson.TypeMissing
		text     = bson.TypeString
		number   = bson.TypeDouble
		array    = bson.TypeArray
		object   = bson.TypeDoc
	)
	keywords = []keyword{
		{"title", anything, text, nil},
		{"description", anything, text, nil},
		{"pattern", text, text, (*Schema).pattern},
		{"maxLength", text, anything, (*Schema).length},
		{"minLength", text, anything, (*Schema).length},
		{"multipleOf", number, number, (*Schema).multipleOf},
		{"maximum", number, number, (*Schema).bound},
		{"minimum", number, number, (*Schema).bound},
		{"exclusiveMaximum", number, bson.TypeBool, (*Schema).exclusive},
		{"exclusiveMinimum", number, bson.TypeBool, (*Schema).exclusive},
		{"minItems", array, anything, (*Schema).itemCount},
		{"maxItems", array, anything, (*Schema).itemCount},
		{"uniqueItems", array, bson.TypeBool, (*Schema).uniqueItems},
		{"items", array, anything, (*Schema).items},
		{"additionalItems", array, anything, (*Schema).additionalItems},
		{"properties", object, object, (*Schema).properties},
		{"additionalProperties", object, anything, (*Schema).additionalProperties},
		{"patternProperties", object, object, (*Schema).patternProperties},
		{"required", object, array, (*Schema).required},
		{"minProperties", object, anything, (*Schema).propertyCount},
		{"maxProperties", object, anything, (*Schema).propertyCount},
		{"dependencies", object, object, (*Schema).dependencies},
		{"allOf", anything, array, (*Schema).combination},
		{"anyOf", anything, array, (*Schema).combination},
		{"oneOf", anything, array, (*Schema).combination},
		{"not", anything, object, (*Schema).not},
		{"enum", anything, array, (*Schema).enum},
		{"type", anything, anything, (*Schema).ofType},
		{"bsonType", anything, anything, (*Schema).ofType},
	}
}

func failedToParse(keyword, complaint string) error {
	return errcode.New(errcode.FailedToParse, "$jsonSchema keyword '%s' %s", keyword, complaint)
}

func typeMismatch(keyword, wanted string) error {
	return errcode.New(errcode.TypeMismatch, "$jsonSchema keyword '%s' needs %s", keyword, wanted)
}

// is reports whether v is of type t, for which any number will do if t is numeric.
func is(v bson.Value, t bson.Type) bool {
	return t == bson.TypeMissing || v.Type == t || t == bson.TypeDouble && v.IsNumber()
}

// Compile prepares the operand of $jsonSchema.
func Compile(spec bson.Value, env *eval.Env) (*Schema, error) {
	return (&Schema{env: env}).nested("$jsonSchema", spec)
}

// nested compiles a schema that is the operand of a keyword, or part of it.
func (s *Schema) nested(parent string, spec bson.Value) (*Schema, error) {
	if spec.Type != bson.TypeDoc {
		return nil, typeMismatch(parent, "a schema, which is an object")
	}
	if err := s.env.Step(); err != nil {
		return nil, err
	}
	s = &Schema{env: s.env, spec: spec.Doc()}
	operands := make([]bson.Value, len(keywords))
	for name, operand := range s.spec.All() {
		i := slices.IndexFunc(keywords, func(k keyword) bool { return k.name == name })
		switch {
		case name == "encrypt" || name == "encryptMetadata":
			return nil, errcode.Unsupported("$jsonSchema keyword '" + name + "'")
		case i < 0:
			return nil, failedToParse(name, "is unknown or not supported")
		case !operands[i].IsMissing():
			return nil, failedToParse(name, "is given twice")
		case !is(operand, keywords[i].operand):
			return nil, typeMismatch(name, "a value of type "+keywords[i].operand.String())
		}
		operands[i] = operand
	}
	for i, k := range keywords {
		if operands[i].IsMissing() || k.compile == nil {
			continue
		}
		check, err := k.compile(s, k.name, operands[i])
		if err != nil {
			return nil, err
		}
		if check != nil {
			s.rules = append(s.rules, rule{&keywords[i], check})
		}
	}
	return s, nil
}

// Test reports whether v is valid.
func (s *Schema) Test(v bson.Value) (bool, error) {
	r := run{env: s.env}
	valid := r.failures(s, v) == nil
	return valid && r.err == nil, r.err
}

// Explain returns the details that MongoDB gives for a document that is not valid.
func (s *Schema) Explain(doc bson.Doc) bson.Doc {
	r := run{env: s.env, explains: true}
	head, failures := bson.D("operatorName", "$jsonSchema"), r.failures(s, bson.Document(doc))
	if slices.ContainsFunc(failures, func(failure bson.Doc) bool { return !failure.Get("consideredType").IsMissing() }) {
		return join(head, bson.D("specifiedAs", bson.D("$jsonSchema", s.spec), "reason", "expression always evaluates to false"))
	}
	return s.annotated(head, "schemaRulesNotSatisfied", failures)
}

// annotated returns head, the schema's title and description, and then pairs as [bson.D] reads them.
func (s *Schema) annotated(head bson.Doc, pairs ...any) bson.Doc {
	return join(head, bson.D("title", s.spec.Get("title"), "description", s.spec.Get("description")), bson.D(pairs...))
}

func join(docs ...bson.Doc) bson.Doc {
	b := bson.NewBuilder(nil)
	for _, doc := range docs {
		b.AddAll(doc)
	}
	return b.Doc()
}

// run is one pass over a document. Once it has met an error, its answers mean nothing.
type run struct {
	env      *eval.Env
	explains bool
	err      error
	// explained counts the bytes of explanation so far.
	explained int
}

// maxExplainedBytes is where a run stops explaining, since each failure may quote a large value.
const maxExplainedBytes = bson.MaxDocBytes / 4

var unexplained = []bson.Doc{bson.Empty}

// failures returns an entry for each rule of s that v breaks, or nil if it is valid.
func (r *run) failures(s *Schema, v bson.Value) (failures []bson.Doc) {
	if r.err == nil {
		r.err = r.env.Step()
	}
	for _, rule := range s.rules {
		if r.err != nil || !is(v, rule.about) {
			continue
		}
		why := rule.check(r, v)
		if why == nil {
			continue
		}
		if !r.explains {
			if failures == nil {
				return unexplained
			}
			break
		}
		failures = append(failures, join(bson.D("operatorName", rule.name), why))
		r.explained += len(why)
		r.explains = r.explained < maxExplainedBytes
	}
	return failures
}

// because is a check's result for a failure, described by pairs as [bson.D] reads them.
func (r *run) because(pairs ...any) bson.Doc {
	if !r.explains {
		return bson.Empty
	}
	return bson.D(pairs...)
}

// listed is a check's result for a list of failures, which may be empty.
func (r *run) listed(name string, failures []bson.Doc) bson.Doc {
	if failures == nil {
		return nil
	}
	return r.because(name, failures)
}

// simple makes the check for a test of the value alone.
func simple(specified bson.Doc, reason string, passes func(r *run, v bson.Value) bool) check {
	return func(r *run, v bson.Value) bson.Doc {
		if passes(r, v) {
			return nil
		}
		return r.because("specifiedAs", specified, "reason", reason, "consideredValue", v)
	}
}
