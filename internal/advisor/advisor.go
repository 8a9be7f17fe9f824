// Package advisor finds mistakes in data models, from sampled requests and from the sizes of stored data.
// Each model's rules are a package under this one, which returns a [Model].
//   - Findings are worked out when they are asked for, from the present schema and evidence in memory. So
//     one goes as soon as its cause does.
//   - Stored data is measured in the background: once at the start, and then as it is written. An idle
//     server does nothing.
//   - A caller is shown nothing of a target that it may not read.
package advisor

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/upkeep"
	"github.com/steledb/stele/internal/usage"
)

// Advisor applies the rules of some models. It is safe for concurrent use.
type Advisor struct {
	usage  *usage.Recorder
	models []Model
	log    *slog.Logger
	asked  upkeep.Signal // wakes Run when a survey is due for another reason than a write

	mu      sync.Mutex
	surveys map[usage.ID]*survey
}

// New returns an advisor, which knows nothing of stored data until [Advisor.Run] or [Advisor.Survey] is called.
func New(recorder *usage.Recorder, log *slog.Logger, models ...Model) *Advisor {
	return &Advisor{usage: recorder, models: models, log: log, asked: upkeep.NewSignal(), surveys: map[usage.ID]*survey{}}
}

func (a *Advisor) subjects(ctx context.Context) (all []Subject, _ error) {
	for _, model := range a.models {
		subjects, err := model(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, subjects...)
	}
	return all, nil
}

// Findings returns what the caller may see, the gravest first. The list is never nil.
func (a *Advisor) Findings(ctx context.Context, caller auth.Caller) ([]Finding, error) {
	subjects, err := a.subjects(ctx)
	if err != nil {
		return nil, err
	}
	findings := []Finding{}
	for _, s := range subjects {
		if s.Judge == nil {
			continue
		}
		found := s.Judge(a.evidence(s))
		a.ask(s, len(found) > 0)
		for _, f := range found {
			if f.Target == "" {
				f.Target = s.Target
			}
			if f.Reveals == nil {
				f.Reveals = []auth.Name{s.Name}
			}
			if !slices.ContainsFunc(f.Reveals, func(name auth.Name) bool { return !caller.Allows(auth.Read, name) }) {
				findings = append(findings, f)
			}
		}
	}
	Sort(findings)
	return findings, nil
}

func (a *Advisor) evidence(s Subject) Evidence {
	e := Evidence{Now: a.usage.Now(), Usage: a.usage.Find(s.ID)}
	a.mu.Lock()
	defer a.mu.Unlock()
	if v := a.surveys[s.ID]; v != nil {
		e.Sizes, e.Complete, e.walkedSkewed, e.rewritten = v.sizes.Clone(), v.complete, v.skewed, v.rewritten
	}
	return e
}
