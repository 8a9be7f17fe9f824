// Package structures has the advisor's rules for Redis. Its fixes are commands as redis-cli reads them. It has no
// comments, so their prose is in ECHO commands.
package structures

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/usage"
)

// Model has a subject for each database that is in use. Store is the engine's.
func Model(engine *structure.Engine, store kv.Reader) advisor.Model {
	return func(context.Context) (subjects []advisor.Subject, _ error) {
		for number := range structure.Databases {
			if id := engine.UsageID(number); id != 0 {
				subjects = append(subjects, database{engine, store, number}.subject(id))
			}
		}
		return subjects, nil
	}
}

type database struct {
	engine *structure.Engine
	store  kv.Reader
	number int
}

func (d database) table(name string) auth.Name {
	return auth.Name{Database: auth.RedisPrefix + strconv.Itoa(d.number), Table: name}
}

func (d database) subject(id usage.ID) advisor.Subject {
	name := d.table("keys")
	s := advisor.Subject{ID: id, Target: name.String(), Name: name, Unit: "key", KeyText: quote, Walk: d.walk, Measure: d.measure}
	s.Judge = func(e advisor.Evidence) []advisor.Finding {
		big := e.EachLargest(func(size usage.Size) (advisor.Finding, bool) { return d.bigKey(s, size) })
		return append(big, s.HotKeyFindings(e, hotKeyFix)...)
	}
	return s
}

// sizeOf has the key's kind as its detail.
func sizeOf(k structure.Key) (_ usage.Size, records int) {
	size := usage.Size{Key: k.Name(), Items: k.Len(), Detail: k.Kind()}
	if size.Bytes, records = k.Size(); k.Kind() == structure.StringKind {
		size.Items = 1
	}
	return size, records
}

func (d database) walk(ctx context.Context, pause advisor.Pause, visit func(usage.Size) bool) (failure error) {
	pager := advisor.Pager{Pause: pause}
	err := d.engine.Survey(ctx, d.number, func(k structure.Key) bool {
		size, records := sizeOf(k)
		if !visit(size) {
			return false
		}
		failure = pager.Read(records, int(min(size.Bytes, advisor.PageBytes)))
		return failure == nil
	})
	return errors.Join(failure, err)
}

func (d database) measure(ctx context.Context, _ advisor.Pause, key []byte) (size usage.Size, err error) {
	err = d.engine.BrowseNamed(ctx, d.store, d.number, []string{string(key)}, func(k structure.Key) bool {
		size, _ = sizeOf(k)
		return true
	})
	return size, err
}

// quote writes bytes as one argument of redis-cli.
func quote(text []byte) string {
	var out strings.Builder
	out.WriteByte('"')
	for len(text) > 0 {
		r, width := utf8.DecodeRune(text)
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case r != utf8.RuneError && strconv.IsPrint(r):
			out.WriteRune(r)
		default:
			for _, b := range text[:width] {
				fmt.Fprintf(&out, `\x%02x`, b)
			}
		}
		text = text[width:]
	}
	return out.String() + `"`
}

// echo writes lines of prose as commands.
func echo(lines ...string) string {
	for i, line := range lines {
		lines[i] = "ECHO " + quote([]byte(line))
	}
	return strings.Join(lines, "\n")
}

func hotKeyFix(_ string, writes bool) string {
	if writes {
		return echo("Writes of one key wait for one another. Spread them over 16 keys, KEY:0 to KEY:15, picked at random.",
			"For a counter, change one part with INCR KEY:7, and add them all up with MGET KEY:0 KEY:1 ... KEY:15.")
	}
	return echo("Keep the value in the application's memory for a second or so.",
		"Or write it under 16 keys, KEY:0 to KEY:15, and read one of them at random.")
}
