package glob

import (
	"path"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"", "", true}, {"*", "", true}, {"?", "", false}, {"a*c", "abbc", true}, {"a*c", "abcd", false}, {"*a*b", "xaxaxb", true},
		{"[a-c]", "b", true}, {"[c-a]", "b", true}, {"[^a-c]", "b", false}, {`[\]]`, "]", true}, {"[ab", "b", true}, {"[]", "a", false},
		{`\*`, "*", true}, {`\*`, "a", false}, {`a\`, `a\`, true}, {"?", "\xff", true},
		{strings.Repeat("a*", 500) + "b", strings.Repeat("a", 2000), false},
	} {
		if Match(c.pattern, c.text) != c.want {
			t.Errorf("%.20q against %.20q is not %v", c.pattern, c.text, c.want)
		}
	}
}

// Where a pattern has only stars and question marks, it means what a path's does.
func FuzzMatch(f *testing.F) {
	f.Add("a*b?", "axxbx")
	f.Add(`[^a-\`, "b")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		got := Match(pattern, text)
		if strings.Trim(pattern, "abx*?") != "" || strings.Trim(text, "abx") != "" {
			return
		}
		if want, err := path.Match(pattern, text); err != nil || got != want {
			t.Errorf("%q against %q is %v: %v", pattern, text, got, err)
		}
	})
}
