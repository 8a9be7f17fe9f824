package advisor

import (
	"time"

	"github.com/steledb/stele/internal/usage"
)

// maxKeyFindings is how many of a subject's keys one rule reports.
const maxKeyFindings = 10

// EachLargest returns what a rule finds among a subject's largest keys, the largest first.
func (e Evidence) EachLargest(rule func(usage.Size) (Finding, bool)) (findings []Finding) {
	for _, size := range e.Sizes.Largest {
		if f, found := rule(size); found && len(findings) < maxKeyFindings {
			findings = append(findings, f)
		}
	}
	return findings
}

// HotKeyFindings applies the rule hot-key, given the fix for the hottest key.
func (s Subject) HotKeyFindings(e Evidence, fix func(key string, writes bool) string) (findings []Finding) {
	if e.Emptied() {
		return nil
	}
	for _, hot := range s.allHot(e) {
		key := s.Describe(hot.Keys[0].Key, hot.Keys[0].Cut)
		findings = append(findings, Finding{Rule: "hot-key", Severity: hot.Severity, Evidence: hot.Evidence, Fix: fix(key, hot.Writes)})
	}
	return findings
}

// Emptied reports whether a subject holds nothing and its requests have ended, so that they are of no more account.
// While they go on, its sizes may only be out of date.
func (e Evidence) Emptied() bool {
	const idle = 3 * time.Second
	if !e.Complete || e.Sizes.Keys > 0 {
		return false
	}
	reads, writes := e.Usage.Heat()
	return e.Now.Sub(reads.To) >= idle && e.Now.Sub(writes.To) >= idle
}

// CriticalIf returns the severity of a finding that is at least a warning.
func CriticalIf(critical bool) Severity {
	if critical {
		return Critical
	}
	return Warning
}
