package importer

import (
	"fmt"
	"strings"
)

// maxProblems is how many problems a summary names. It counts them all.
const maxProblems = 100

// Summary says what became of the source's keys and libraries.
type Summary struct {
	// Copied keys are in Stele. Expiring and InPieces count some of them again.
	Copied, Expiring, InPieces int64
	// Gone keys expired or were deleted between the scan and the copy.
	Gone int64
	// Kept keys were in Stele already, and are unchanged.
	Kept int64
	// Failed keys were refused by one server or the other.
	Failed    int64
	Libraries int
	// Problems names the first keys, databases and libraries that failed. Unnamed counts the others.
	Problems []string
	Unnamed  int64
	// OneShard is set if the source is a node of a cluster, whose other nodes were not read.
	OneShard bool
}

func (s *Summary) note(format string, args ...any) {
	if len(s.Problems) == maxProblems {
		s.Unnamed++
	} else {
		s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
	}
}

// Complete reports whether everything that the source still had was copied.
func (s Summary) Complete() bool { return s.Kept == 0 && len(s.Problems) == 0 }

// String is for the user, in lines.
func (s Summary) String() string {
	var text strings.Builder
	line := func(shown bool, format string, args ...any) {
		if shown {
			fmt.Fprintf(&text, format+"\n", args...)
		}
	}
	line(true, "Keys copied: %d (%d with an expiry, %d in pieces)", s.Copied, s.Expiring, s.InPieces)
	line(true, "Function libraries copied: %d", s.Libraries)
	line(s.Gone > 0, "Keys that expired or were deleted meanwhile: %d", s.Gone)
	line(s.Kept > 0, "Keys not copied because Stele has them already: %d (--replace overwrites them)", s.Kept)
	line(s.Failed > 0, "Keys that could not be copied: %d", s.Failed)
	for _, problem := range s.Problems {
		line(true, "Not copied: %s", problem)
	}
	line(s.Unnamed > 0, "Not copied: %d more", s.Unnamed)
	line(s.OneShard, "The source is one node of a cluster. Import each of its other primaries too.")
	return text.String()
}
