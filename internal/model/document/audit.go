package document

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/catalog"
)

// Objects names the collections, for [Engine.CheckObject] and [Engine.RepairObject].
func (e *Engine) Objects() (names []catalog.Name) {
	for c := range e.allCollections() {
		if !c.isView() {
			names = append(names, c.ns.name())
		}
	}
	return names
}

// CheckObject is [Op.Check], with what it finds as an error.
func (e *Engine) CheckObject(ctx context.Context, name catalog.Name) error {
	const quoted = 3
	report, err := e.NewOp(ctx).Check(Namespace{name.Database, name.Object})
	if err != nil || len(report.Problems) == 0 {
		return err
	}
	text := strings.Join(report.Problems[:min(len(report.Problems), quoted)], "; ")
	if len(report.Problems) > quoted {
		text += "; and more"
	}
	return errors.New(text)
}

// RepairObject builds anew each index of a collection that differs from the documents. A build that
// is interrupted goes on at the next start.
func (e *Engine) RepairObject(ctx context.Context, name catalog.Name) error {
	op, ns := e.NewOp(ctx), Namespace{name.Database, name.Object}
	report, err := op.Check(ns)
	if err != nil {
		return err
	} else if report.Invalid > 0 {
		return fmt.Errorf("%d of its documents are damaged, and nothing else holds them", report.Invalid)
	}
	return op.whileLocked(op.lock, buildLock(ns), func() error {
		c, err := op.lookupCollection(ns)
		if err == nil && report.Unrecorded > 0 {
			err = op.surveyAgain(c, slices.Clone)
		}
		for _, found := range report.Indexes {
			if err == nil && (found.Missing > 0 || found.Extra > 0) {
				err = op.rebuild(c, found.Name)
			}
		}
		return err
	})
}

func (op *Op) rebuild(c *collection, name string) error {
	err := op.edit(c, nil, func(c *collection) (err error) {
		for i, ix := range c.indexes {
			if ix.Name == name {
				c.indexes[i], err = op.engine.newIndex(op.Env.Context, ix.Spec, deleteOnly)
			}
		}
		return err
	})
	if err == nil {
		err = op.build(c)
	}
	if err != nil {
		return fmt.Errorf("index %s could not be built again, and may have been dropped: %w", name, err)
	}
	return nil
}
