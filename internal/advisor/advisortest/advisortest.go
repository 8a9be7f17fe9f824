// Package advisortest checks rules: plant a mistake and expect its finding, apply the fix and expect none.
package advisortest

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/usage"
)

// Kit is an advisor that surveys stored data when it is asked, so that no test waits.
type Kit struct {
	// Usage is for the options of the engine under test.
	Usage   *usage.Recorder
	Advisor *advisor.Advisor

	t     testing.TB
	ahead atomic.Int64
}

// New returns a kit, which needs [Kit.Watch] once the engine is open.
func New(t testing.TB) *Kit {
	k := &Kit{t: t}
	k.Usage = usage.New(k.Now)
	return k
}

// Now is the clock by which evidence ages.
func (k *Kit) Now() time.Time { return time.Now().Add(time.Duration(k.ahead.Load())) }

// Advance moves that clock on.
func (k *Kit) Advance(d time.Duration) { k.ahead.Add(int64(d)) }

// Watch starts an advisor that knows nothing of the stored data, as after a restart.
func (k *Kit) Watch(models ...advisor.Model) {
	k.Advisor = advisor.New(k.Usage, slog.New(slog.DiscardHandler), models...)
}

// Findings surveys what has changed, and returns every finding.
func (k *Kit) Findings() []advisor.Finding {
	k.t.Helper()
	if err := k.Advisor.Survey(k.t.Context()); err != nil {
		k.t.Fatal(err)
	}
	findings, err := k.Advisor.Findings(k.t.Context(), auth.Caller{})
	if err != nil {
		k.t.Fatal(err)
	}
	return findings
}

// Fires returns a rule's first finding for a target, and ends the test if there is none.
func (k *Kit) Fires(rule, target string) advisor.Finding {
	k.t.Helper()
	findings := k.Findings()
	i := slices.IndexFunc(findings, func(f advisor.Finding) bool { return f.Rule == rule && f.Target == target })
	if i < 0 {
		k.t.Fatalf("no %s for %s among %+v", rule, target, findings)
	}
	if f := findings[i]; f.Severity == "" || f.Evidence == "" || f.Fix == "" {
		k.t.Fatalf("a finding lacks a part: %+v", f)
	}
	return findings[i]
}

// Quiet fails the test if a target has a finding by any of the rules, or by any rule at all if none is named.
func (k *Kit) Quiet(target string, rules ...string) {
	k.t.Helper()
	for _, f := range k.Findings() {
		if f.Target == target && (len(rules) == 0 || slices.Contains(rules, f.Rule)) {
			k.t.Errorf("unexpected finding: %+v", f)
		}
	}
}

// Cures checks that a rule fires, and that it stops once apply has carried out the fix.
func (k *Kit) Cures(rule, target string, apply func(fix string)) advisor.Finding {
	k.t.Helper()
	f := k.Fires(rule, target)
	apply(f.Fix)
	k.Quiet(target, rule)
	return f
}
