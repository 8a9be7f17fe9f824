package document

import (
	"context"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document/pipeline"
)

// Permit checks that op's caller has a level on a name, and notes that for [Op.StillPermitted].
// A pipeline asks for each collection or view that its stages name. The collection that a view is on
// was asked for when the view was defined. Whoever names the operation's own collection asks for that.
func (op *Op) Permit(level auth.Level, on auth.Name) error {
	if !op.Caller.Checked() {
		return nil
	}
	if err := op.Caller.Check(level, on); err != nil {
		return err
	}
	if !slices.Contains(op.permitted, auth.Grant{Level: level, On: on}) {
		op.permitted = append(op.permitted, auth.Grant{Level: level, On: auth.Name{Database: strings.Clone(on.Database), Table: strings.Clone(on.Table)}})
	}
	return nil
}

// StillPermitted checks again all that op has been permitted, for a cursor that goes on.
func (op *Op) StillPermitted() error {
	for _, need := range op.permitted {
		if err := op.Caller.Check(need.Level, need.On); err != nil {
			return err
		}
	}
	return nil
}

// WriteLevel is what op's writes need. Passing a validator by is for those who may change it.
func (op *Op) WriteLevel() auth.Level {
	if op.BypassValidation {
		return auth.Admin
	}
	return auth.Write
}

func (a *aggregator) permitWrite(ns pipeline.Namespace) error {
	return a.op.permit(a.op.WriteLevel(), Namespace(ns))
}

func (op *Op) permit(level auth.Level, ns Namespace) error {
	return op.Permit(level, auth.Collection(ns.DB, ns.Collection))
}

// PermitView checks that a caller may read the collections that the stages of h, which is a view, name.
func (h Handle) PermitView(ctx context.Context, caller auth.Caller) error {
	if !caller.Checked() {
		return nil
	}
	op := h.engine.NewOp(ctx)
	op.Caller = caller
	_, err := (&aggregator{Aggregation: &Aggregation{}, op: op}).compile(h.c.ns)
	return err
}
