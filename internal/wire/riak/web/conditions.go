package web

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/steledb/stele/internal/model/object"
)

var (
	errPrecondition = &statusError{http.StatusPreconditionFailed, "precondition failed"}
	errModified     = &statusError{http.StatusConflict, "modified"}
)

var conditionHeaders = []string{"If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since"}

// validators returns the entity tag of an object that exists, and when it last changed.
func validators(o object.Object) (tag string, modified time.Time) {
	last := &o.Siblings[len(o.Siblings)-1]
	if tag = last.VTag(); len(o.Siblings) > 1 {
		tag = strconv.FormatUint(xxhash.Sum64(o.Clock.AppendContext(nil)), 36)
	}
	return tag, last.Modified.Truncate(time.Second)
}

// conditions reports whether a request's If-Match or If-Unmodified-Since fails, and whether its If-None-Match or
// If-Modified-Since does.
func (r *request) conditions(o object.Object) (changed, unchanged bool) {
	match, noneMatch := strings.Join(r.Header["If-Match"], ","), strings.Join(r.Header["If-None-Match"], ",")
	if len(o.Siblings) == 0 {
		return match != "", false
	}
	tag, modified := validators(o)
	lists := func(header string) bool {
		return slices.ContainsFunc(strings.Split(header, ","), func(given string) bool {
			given = strings.Trim(strings.TrimPrefix(strings.TrimSpace(given), "W/"), `"`)
			return given == tag || given == "*"
		})
	}
	if changed = match != "" && !lists(match); match == "" {
		since, err := http.ParseTime(r.Header.Get("If-Unmodified-Since"))
		changed = err == nil && modified.After(since)
	}
	if unchanged = lists(noneMatch); noneMatch == "" {
		since, err := http.ParseTime(r.Header.Get("If-Modified-Since"))
		unchanged = err == nil && !modified.After(since)
	}
	return changed, unchanged
}

// overtaken reports whether a write failed because the object was not as it expected.
func overtaken(err error) bool {
	return errors.Is(err, object.ErrModified) || errors.Is(err, object.ErrExists) || errors.Is(err, object.ErrNotFound)
}

// guarded gives commit a write with the request's context, if all its conditions hold. HTTP's own conditions take a
// read, and are judged again if another write comes between that and this one.
func (r *request) guarded(write object.Write, commit func(object.Write) error) (err error) {
	if write.Context, err = parseContext(r.Header.Get(vclockHeader)); err != nil {
		return err
	}
	expected, err := parseContext(r.Header.Get("X-Riak-If-Not-Modified"))
	if err != nil {
		return err
	} else if !slices.ContainsFunc(conditionHeaders, func(name string) bool { return r.Header[name] != nil }) {
		write.IfUnchanged, write.Seen = len(expected) > 0, expected
		if err = commit(write); overtaken(err) {
			return errModified
		}
		return err
	}
	for again := false; ; again = true {
		o, err := r.fetch()
		exists := len(o.Siblings) > 0
		switch changed, unchanged := r.conditions(o); {
		case err != nil:
			return err
		case changed || unchanged:
			return errPrecondition
		case len(expected) > 0 && (!exists || !slices.Equal(expected, o.Clock)):
			return errModified
		case again && slices.Equal(write.Seen, o.Clock): // the replicas that were read lag behind the one that writes
			return errPrecondition
		}
		write.IfAbsent, write.IfUnchanged, write.Seen = !exists, exists, o.Clock
		if err := commit(write); !overtaken(err) {
			return err
		}
	}
}
