package advisor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/auth"
)

// Severity says how soon a finding needs its fix.
type Severity string

// The severities. A warning or worse is serious.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

func (s Severity) rank() int { return slices.Index([]Severity{Info, Warning, Critical}, s) }

// Serious reports whether a finding should fail a review.
func (s Severity) Serious() bool { return s.rank() >= Warning.rank() }

// Finding is one mistake in a data model.
type Finding struct {
	Rule string `json:"rule"`
	// Target is the name that SQL and grants know. Left empty, it is the subject's.
	Target   string   `json:"target"`
	Severity Severity `json:"severity"`
	// Evidence is what was measured, in a sentence or two.
	Evidence string `json:"evidence"`
	// Fix runs as it stands in the model's own shell: its prose is in that language's comments.
	Fix string `json:"fix"`
	// Language is that of the fix, such as "sql", where it is not the model's own.
	Language string `json:"language,omitempty"`
	// Reveals has what a caller must be allowed to read to be shown it. Left empty, it is the subject's name.
	Reveals []auth.Name `json:"-"`
}

// Sort puts the gravest findings first, and otherwise keeps each rule's own order for a target.
func Sort(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Severity.rank(), a.Severity.rank()), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Rule, b.Rule))
	})
}

// Bytes writes a size in decimal units, as in "12.3 MB".
func Bytes(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%d bytes", n)
	}
	size, units := float64(n)/1000, []string{"kB", "MB", "GB", "TB", "PB", "EB"}
	for ; size >= 999.95; units = units[1:] {
		size /= 1000
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

// Count writes a number that is not negative, as in "12,345".
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Percent writes a share, as in "87%".
func Percent(part, whole int64) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, part, 1)))
}

// Printable escapes line breaks, other control characters and bytes that are not UTF-8. What it returns can
// neither end a line's comment in a fix nor command a terminal.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\uFFFD") {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
