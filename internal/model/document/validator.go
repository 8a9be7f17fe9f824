package document

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/match"
)

// compileValidator compiles a validator apart from the statement that it checks, whose
// collation and variables are not its own.
func (op *Op) compileValidator(validator bson.Doc, collator bson.Collator) (*match.Filter, error) {
	env := &eval.Env{Context: op.Env.Context, Collator: collator, Now: op.Env.Now, ClusterTime: op.Env.ClusterTime}
	return match.CompileWith(validator, env, match.AllowExpr|match.AllowSchema)
}

// validate applies the collection's validator to an insert, which has no before, or an update.
func (w *writer) validate(before, after bson.Doc) error {
	level := w.c.options.Get("validationLevel").Text()
	if level == "off" {
		return nil
	}
	if ok, err := w.validator.Matches(after); ok || errcode.Of(err) == errcode.MaxTimeMSExpired {
		return err
	}
	if level == "moderate" && before != nil {
		if wasValid, _ := w.validator.Matches(before); !wasValid {
			return nil
		}
	}
	if w.c.options.Get("validationAction").Text() == "warn" {
		w.op.engine.log.Warn("a document fails its collection's validator", "namespace", w.c.ns.String())
		return nil
	}
	return &errcode.Error{
		Code: errcode.DocumentValidationFailure, Message: "Document failed validation",
		Extra: bson.D("errInfo", bson.D("failingDocumentId", after.Get("_id"), "details", w.validator.Explain(after))),
	}
}
