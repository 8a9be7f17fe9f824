package advisor

import (
	"context"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/usage"
)

// Model lists what a data model holds now. It is called for each request for advice, and each second while
// anything is written, so it answers from memory where it can.
type Model func(ctx context.Context) ([]Subject, error)

// Subject is a table, collection, bucket or the like, with its model's rules.
type Subject struct {
	// ID is what the model records its requests under. Evidence goes with it, so a new ID is a fresh start.
	ID usage.ID
	// Target is its name in SQL, such as "mongo_shop.orders", and Name is what grants know it by.
	Target string
	Name   auth.Name
	// Unit is what a key names, such as "partition", "row" or "document".
	Unit string
	// KeyText writes a key as its user would. It may be given only the start of a key.
	KeyText func(key []byte) string

	// Walk gives visit the size of each key, until that returns false. Visit keeps no hold on a key's bytes.
	// Walk may be nil, and then Measure is too.
	Walk func(ctx context.Context, pause Pause, visit func(usage.Size) bool) error
	// Measure returns the size of one key, which is zero if it does not exist. If it is nil, walks alone are used.
	Measure func(ctx context.Context, pause Pause, key []byte) (usage.Size, error)

	// Judge applies the rules, quickly and from memory. It may be nil.
	Judge func(Evidence) []Finding
}

// Pause is called after each page of a scan, of about [PageRecords] or [PageBytes]. It may take long, so no
// iterator, snapshot, lease or lock is held across it. If it fails, the scan returns its error.
type Pause func() error

// The size of a page of a scan.
const (
	PageRecords = 2000
	PageBytes   = 2 << 20
)

// Evidence is what is known of a subject.
type Evidence struct {
	Now time.Time
	// Usage is nil, which is safe to call, if the subject has had no request.
	Usage *usage.Target
	Sizes usage.Sizes
	// Complete means that Sizes has counted every key. Otherwise it has some of them, or none yet.
	Complete bool

	walkedSkewed, rewritten bool
}
