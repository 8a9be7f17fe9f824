package load

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/transfer/client"
)

// maxSpans is how many runs of lines a summary lists. Only refusals can have more, and each of those has been reported.
const maxSpans = 20

// Lines are some records of the input.
type Lines struct {
	Count int64
	// Spans has the lines of the first and the last record of each run.
	Spans [][2]int64
	more  bool
}

func (l *Lines) addSpan(lines []int64) {
	if len(lines) == 0 {
		return
	}
	l.Count += int64(len(lines))
	span := [2]int64{lines[0], lines[len(lines)-1]}
	// Batches end in any order, so a run may join those on both sides.
	l.Spans = slices.DeleteFunc(l.Spans, func(other [2]int64) bool {
		touches := other[0] <= span[1]+1 && span[0] <= other[1]+1
		if touches {
			span = [2]int64{min(span[0], other[0]), max(span[1], other[1])}
		}
		return touches
	})
	l.Spans = append(l.Spans, span)
	slices.SortFunc(l.Spans, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	if len(l.Spans) > maxSpans {
		l.Spans, l.more = l.Spans[:maxSpans], true
	}
}

// Summary says what became of a file's records.
type Summary struct {
	Into   client.Name
	Stored int64
	// Unknown were sent, and the server did not say whether it stored them.
	Refused, Unknown, Unsent Lines
	// Unread is the line from which nothing was read, or 0 if everything was.
	Unread int64

	// midLine says that records which start on that line were read too.
	midLine bool
	unit    func() string
}

// Complete reports whether every record was stored.
func (s *Summary) Complete() bool {
	return s.Refused.Count+s.Unknown.Count+s.Unsent.Count+s.Unread == 0
}

func (s *Summary) String() string {
	text := fmt.Sprintf("Stored %s in %v.\n", Count(s.Stored, "record"), s.Into)
	if s.Refused.Count > 0 {
		text += fmt.Sprintf("Refused %s, not stored: %s.\n", Count(s.Refused.Count, "record"), s.places(s.Refused))
	}
	if s.Unknown.Count > 0 {
		text += fmt.Sprintf("Sent %s with no answer, which may or may not be stored: %s.\n", Count(s.Unknown.Count, "record"), s.places(s.Unknown))
	}
	if s.Unsent.Count > 0 {
		text += fmt.Sprintf("Read %s more, not stored: %s.\n", Count(s.Unsent.Count, "record"), s.places(s.Unsent))
	}
	if s.Unread > 0 && s.midLine {
		text += fmt.Sprintf("Stopped within %s, which has several records, and stored nothing after that.\n", s.place(s.Unread, s.Unread))
	} else if s.Unread > 0 {
		text += fmt.Sprintf("Stored nothing from %s on.", s.place(s.Unread, s.Unread))
		if s.Unknown.Count+s.Unsent.Count == 0 {
			text += fmt.Sprintf(" To go on from there, add --from-line %d.", s.Unread)
		}
		text += "\n"
	}
	return text
}

func (s *Summary) place(first, last int64) string {
	if first == last {
		return fmt.Sprint(s.unit(), " ", first)
	}
	return fmt.Sprintf("%ss %d to %d", s.unit(), first, last)
}

func (s *Summary) places(lines Lines) string {
	var places []string
	for _, span := range lines.Spans {
		places = append(places, s.place(span[0], span[1]))
	}
	if lines.more {
		places = append(places, "and the others reported above")
	}
	return strings.Join(places, ", ")
}

// Count writes a number of things.
func Count(n int64, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
