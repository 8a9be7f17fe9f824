package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/steledb/stele/bench/harness"
)

const (
	syncedSuffix = "-synced"
	// firstWarmups is how many times as long a JVM warms up on its first workload, when it has compiled nothing yet.
	firstWarmups = 3
)

// match is workloads for Stele and an original server, each in one configuration.
type match struct {
	title    string
	protocol string
	cache    int
	periodic bool // Stele's durability
	peer     func() (harness.Program, error)
	jvm      bool // the peer needs to warm up

	workloads []harness.Workload
}

func (m match) flags() []string {
	if m.periodic {
		return []string{"--durability", "periodic"}
	}
	return nil
}

func always(program harness.Program) func() (harness.Program, error) {
	return func() (harness.Program, error) { return program, nil }
}

func synced(workloads []harness.Workload) []harness.Workload {
	for i := range workloads {
		workloads[i].Name += syncedSuffix
	}
	return workloads
}

// firstMatches returns each protocol's main match.
func (b *bench) firstMatches() []match {
	return []match{b.mongoMatches()[0], b.cqlMatches()[0], b.redisMatches()[0], b.memcachedMatches()[0], b.hbaseMatches()[0]}
}

// matching makes a suite of some matches.
func matching(list func(*bench) []match) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		matches, err := b.choose(list(b))
		for _, m := range matches {
			if b.profiles != "" {
				err = errors.Join(err, b.profile(ctx, m))
			} else {
				err = errors.Join(err, b.play(ctx, m))
			}
		}
		return err
	}
}

// choose leaves the workloads that --workloads names, and the matches that have any.
func (b *bench) choose(matches []match) (chosen []match, _ error) {
	var names []string
	for _, m := range matches {
		m.workloads = slices.DeleteFunc(m.workloads, func(w harness.Workload) bool {
			names = append(names, w.Name)
			return len(b.workloads) > 0 && !slices.Contains(b.workloads, w.Name)
		})
		if len(m.workloads) > 0 {
			chosen = append(chosen, m)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no workload is named %q: there are %v", b.workloads, names)
	}
	return chosen, nil
}

// cold returns the method for servers that need no warming up.
func (b *bench) cold() harness.Method { return harness.Method{Rounds: b.Rounds, Duration: b.Duration} }

func (b *bench) play(ctx context.Context, m match) error {
	if b.against != "" {
		other := (&bench{stele: b.against}).steleProgram(m.protocol, m.cache, m.flags()...)
		other.Name = filepath.Base(b.against)
		m.peer, m.jvm = always(other), false
	}
	program, err := m.peer()
	if err != nil {
		return err
	}
	method := b.cold()
	if m.jvm {
		method = b.Method
	}
	return b.withBoth(ctx, b.steleProgram(m.protocol, m.cache, m.flags()...), program, func(stele, peer *harness.Server) error {
		if err := errors.Join(stele.Load(m.workloads), peer.Load(m.workloads)); err != nil {
			return err
		}
		fmt.Printf("### %s\n\n%s\n", m.title, harness.Header(peer.Name))
		group := harness.Group{Title: m.title}
		var failures error
		for i, w := range m.workloads {
			method := method
			if i == 0 {
				method.Warmup *= firstWarmups
			}
			comparison, err := method.Compare(w, stele, peer)
			if err == nil {
				err = method.Pace(&comparison, stele, peer)
			}
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", w.Name, err))
				continue
			}
			fmt.Println(comparison)
			group.Comparisons = append(group.Comparisons, comparison)
		}
		b.charted = append(b.charted, group)
		if mean, count := harness.GeometricMean(group.Comparisons); count > 1 {
			fmt.Printf("\nThe geometric mean of %d of these ratios is %.2f.\n", count, mean)
		}
		steleRow, steleErr := stele.Footprint()
		peerRow, peerErr := peer.Footprint()
		fmt.Printf("\n%s\n%s\n%s\n\n", harness.FootprintHeader, steleRow, peerRow)
		return errors.Join(failures, steleErr, peerErr)
	})
}
