package harness

import (
	"encoding/xml"
	"slices"
	"testing"
	"time"
)

func TestAStallCountsAgainstEveryRequestThatItDelays(t *testing.T) {
	var q queue
	var got []time.Duration
	for i, took := range []time.Duration{1, 25, 1, 1, 1} {
		got = append(got, q.latency(time.Duration(10*i), took))
	}
	if want := []time.Duration{1, 25, 16, 7, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheChartShowsALossAsPlainlyAsAWin(t *testing.T) {
	var svg struct {
		Texts []string `xml:"text"`
		Bars  []struct {
			X     float64 `xml:"x,attr"`
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	}
	chart := Chart([]Group{{"a <b>", []Comparison{{Workload: Workload{Name: "c&d"}, Ratio: 4}, {Ratio: 0.25}}}})
	if err := xml.Unmarshal(chart, &svg); err != nil {
		t.Fatal(err)
	}
	if win, loss := svg.Bars[1], svg.Bars[2]; win.Width != loss.Width || loss.X+loss.Width != win.X {
		t.Errorf("the bars are %v and %v", win, loss)
	}
	for _, text := range []string{"a <b>", "c&d", "4.00", "0.25"} {
		if !slices.Contains(svg.Texts, text) {
			t.Errorf("%q is not among %q", text, svg.Texts)
		}
	}
}
