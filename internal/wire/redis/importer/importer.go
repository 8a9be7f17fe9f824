// Package importer copies a running Redis into a running Stele, as a client of both.
//
//   - It only reads from the source. It takes no snapshot: a key that changes meanwhile may arrive in
//     an old state, and one that is added meanwhile may be missed.
//   - A key appears in Stele whole, with its expiry, or not at all.
//   - Every key that SCAN returns is counted once in the [Summary]. No error holds the password.
package importer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Options says what to copy, and where to.
type Options struct {
	Source Source
	// Target is the address of Stele's Redis port.
	Target string
	// User, Password and TLS are how to log in there, if they are set.
	User, Password string
	TLS            *tls.Config
	// Replace lets a key or library take the place of one that Stele has.
	Replace bool
	// WholeBytes is the largest key that goes in one payload. The default is 8 MiB.
	WholeBytes int64
	// Progress, if it is not nil, is called after each batch, with the number of keys to expect.
	Progress func(done Summary, keys int64)
}

// importer is one run of [Copy].
type importer struct {
	Options
	source, target *client
	summary        Summary
	expected       int64
	database       int
	// seen holds hashes of the database's keys that are counted, since SCAN may return one twice.
	seen map[uint64]struct{}
	// exactExpiry is whether the source has PEXPIRETIME, which came with Redis 7.
	exactExpiry bool
}

// Copy copies what it can. With an error it stopped early, and the summary says how far it came.
func Copy(ctx context.Context, options Options) (_ Summary, err error) {
	im := &importer{Options: options}
	im.WholeBytes = cmp.Or(im.WholeBytes, 8<<20)
	if im.source, err = dial(ctx, "Redis", options.Source.Address, nil); err != nil {
		return Summary{}, err
	}
	defer im.source.close()
	if im.target, err = dial(ctx, "Stele", options.Target, options.TLS); err != nil {
		return Summary{}, err
	}
	defer im.target.close()
	if err = im.run(); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return im.summary, err
}

func (im *importer) run() error {
	sizes, err := im.survey()
	if err != nil {
		return err
	}
	for _, im.database = range slices.Sorted(maps.Keys(sizes)) {
		if _, err := im.source.do("SELECT", im.database); err != nil && im.database != 0 {
			return err // A cluster may refuse SELECT, and has only database 0.
		}
		_, err := im.target.do("SELECT", im.database)
		if refused, ok := errors.AsType[refusal](err); ok {
			im.summary.Failed += sizes[im.database]
			im.summary.note("database %d, with %d keys: %v", im.database, sizes[im.database], refused)
			continue
		}
		if im.seen = map[uint64]struct{}{}; err == nil {
			err = im.source.scan([]any{"SCAN"}, batchKeys, im.copyKeys)
		}
		if err != nil {
			return err
		}
	}
	return im.copyLibraries()
}

// survey returns the number of keys in each database that is to be copied.
func (im *importer) survey() (map[int]int64, error) {
	if err := im.source.authenticate(im.Source); err != nil {
		return nil, err
	}
	if err := im.target.authenticate(Source{user: im.User, password: im.Password}); err != nil {
		return nil, err
	}
	source, err := im.source.info()
	if err != nil {
		return nil, err
	}
	target, err := im.target.info()
	if err != nil {
		return nil, err
	}
	if id := source["run_id"]; id != "" && id == target["run_id"] {
		return nil, errors.New("the source and the target are the same server: name Stele with --host and --port")
	}
	im.summary.OneShard = source["cluster_enabled"] == "1"
	major, _, _ := strings.Cut(source["redis_version"], ".")
	version, _ := strconv.Atoi(major)
	im.exactExpiry = version >= 7

	sizes := map[int]int64{}
	if im.Source.Database != AllDatabases {
		sizes[im.Source.Database] = 0
	}
	for name, value := range source {
		var database int
		var keys int64
		_, err := fmt.Sscanf(name+" "+value, "db%d keys=%d", &database, &keys)
		if err == nil && (im.Source.Database == AllDatabases || im.Source.Database == database) {
			sizes[database], im.expected = keys, im.expected+keys
		}
	}
	return sizes, nil
}

func (im *importer) copyLibraries() error {
	libraries, err := im.source.do("FUNCTION", "LIST", "WITHCODE")
	if refused, ok := errors.AsType[refusal](err); ok {
		if !strings.HasPrefix(refused.text, "ERR unknown command") { // Functions came with Redis 7.
			im.summary.note("function libraries, if there are any: %v", refused)
		}
		return nil
	}
	for _, library := range libraries.Items {
		command := []any{"FUNCTION", "LOAD"}
		if im.Replace {
			command = append(command, "REPLACE")
		}
		_, err := im.target.do(append(command, field(library, "library_code").Text)...)
		if refused, ok := errors.AsType[refusal](err); ok {
			im.summary.note("library %q: %v", field(library, "library_name").Text, refused)
		} else if err != nil {
			return err
		} else {
			im.summary.Libraries++
		}
	}
	return err
}
