package load

import (
	"slices"
	"testing"
)

func TestRunsOfLinesJoinInAnyOrder(t *testing.T) {
	var lines Lines
	for _, run := range [][]int64{{5, 6}, {9}, {1, 2}, {3, 4}, {9}} {
		lines.addSpan(run)
	}
	if !slices.Equal(lines.Spans, [][2]int64{{1, 6}, {9, 9}}) || lines.Count != 8 {
		t.Error(lines)
	}
}
