package web

import (
	"strings"
	"testing"
)

// Reading the padding again for each link would take many seconds.
func TestManyLinksBeforePadding(t *testing.T) {
	const n = 10_000
	links, err := parseLinks(strings.Repeat(`</riak/b/k>;riaktag="t",`, n) + strings.Repeat(",", 700_000))
	if err != nil || len(links) != n {
		t.Errorf("%d links, %v", len(links), err)
	}
}
