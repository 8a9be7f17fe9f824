package meter

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steledb/stele/internal/auth"
)

const (
	// MaxShapeBytes is where a shape is cut.
	MaxShapeBytes = 1000
	// maxNameBytes is above the longest name that a model takes.
	maxNameBytes = 512
	// MaxTables is the most that a query is known by. One with more is shown only to admins and its own user.
	MaxTables   = 16
	keptQueries = 500
	// On an overloaded server every query is slow. Those past the first limit are only counted, and those past
	// the second get no line in the server's log.
	keptEachSecond, linesEachSecond = 100, 5
)

// Query is a slow query.
type Query struct {
	ID       uint64
	Ended    time.Time
	Took     time.Duration
	Protocol string
	// Target is its first table, or nothing if that is not known.
	Target, User, Shape string
	Failed              bool

	by     auth.Caller
	tables []auth.Name
}

// SlowLog keeps the latest slow queries of all protocols. It is safe for concurrent use.
type SlowLog struct {
	threshold time.Duration
	lines     *slog.Logger

	mu      sync.Mutex
	queries []Query // oldest first
	lastID  uint64
	// inSecond counts the queries since second, and unlogged those since the last line.
	second             time.Time
	inSecond, unlogged int
}

// NewSlowLog returns a log of the queries that take threshold or longer. With 0, none is slow.
func NewSlowLog(threshold time.Duration, lines *slog.Logger) *SlowLog {
	return &SlowLog{threshold: threshold, lines: lines}
}

// Threshold returns what the log was made with.
func (l *SlowLog) Threshold() time.Duration { return l.threshold }

// admit applies the limits to one more query.
func (l *SlowLog) admit(now time.Time) (kept, logged bool, unlogged int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.second) >= time.Second {
		l.second, l.inSecond = now, 0
	}
	if l.inSecond++; l.inSecond > linesEachSecond {
		l.unlogged++
		return l.inSecond <= keptEachSecond, false, 0
	}
	unlogged, l.unlogged = l.unlogged, 0
	return true, true, unlogged
}

func (l *SlowLog) add(q Query, describe Describe) {
	q.Ended = time.Now()
	kept, logged, unlogged := l.admit(q.Ended)
	if !kept {
		return
	}
	shape, tables := describe()
	q.Shape, q.User = clip(shape, MaxShapeBytes), q.by.Name()
	for _, name := range tables {
		if name = (auth.Name{Database: clip(name.Database, maxNameBytes), Table: clip(name.Table, maxNameBytes)}); !slices.Contains(q.tables, name) {
			q.tables = append(q.tables, name)
		}
		if len(q.tables) > MaxTables {
			break
		}
	}
	if len(q.tables) > 0 && q.tables[0].Database != auth.All {
		q.Target = q.tables[0].String()
	}
	l.keep(q)
	if logged {
		line := l.lines.With("protocol", q.Protocol, "took", q.Took.Round(time.Microsecond), "target", q.Target, "user", q.User,
			"failed", q.Failed, "shape", q.Shape)
		if unlogged > 0 {
			line = line.With("omitted", unlogged)
		}
		line.Info("a slow query")
	}
}

func (l *SlowLog) keep(q Query) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queries) == keptQueries {
		l.queries = l.queries[1:]
	}
	l.lastID++
	q.ID = l.lastID
	l.queries = append(l.queries, q)
}

// clip returns valid text of at most so many bytes. It is a copy, since a name may point into a request.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit-len(More)] + More
	}
	return strings.Clone(strings.ToValidUTF8(text, "?"))
}

// Queries returns those that a viewer may see, newest first: an admin all, and any other user their own and
// those whose tables they may read.
func (l *SlowLog) Queries(viewer auth.Caller) (shown []Query) {
	l.mu.Lock()
	defer l.mu.Unlock()
	denied := func(name auth.Name) bool { return !viewer.Allows(auth.Read, name) }
	for _, q := range slices.Backward(l.queries) {
		if viewer.IsAdmin() || q.by == viewer || len(q.tables) > 0 && len(q.tables) <= MaxTables && !slices.ContainsFunc(q.tables, denied) {
			shown = append(shown, q)
		}
	}
	return shown
}
