//go:build compat

package compat

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele"
	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/hbase"
	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
)

var (
	hbaseFlag   = flag.String("hbase", "", "use the Thrift gateway at `host:port` in place of starting HBase")
	hbaseREST   = flag.String("hbase-rest", "", "with -hbase, use the REST gateway at `host:port`")
	hbaseRecord = flag.String("hbase-record", "", "write the differential test's calls and HBase's replies to this `file`")
)

func startSteleHBase(t *testing.T) *stele.Server {
	t.Helper()
	server, err := stele.Start(t.Context(), stele.Options{Only: []string{"hbase", "hbase-rest"}, Periodic: true})
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	return server
}

// startHBase returns the addresses of its gateways.
func startHBase(t *testing.T) (thrift, rest string) {
	t.Helper()
	if *hbaseFlag != "" {
		return *hbaseFlag, *hbaseREST
	}
	port, err := harness.FreePort()
	check(t, err)
	program, err := hbase.WithREST(os.Getenv(hbase.JarsVariable), hbase.Reference, port)
	check(t, err)
	server, err := harness.Start(t.Context(), t.TempDir(), program)
	check(t, err)
	t.Cleanup(func() { check(t, server.Stop()) })
	return server.Addr, fmt.Sprint("127.0.0.1:", port)
}

// hbasePair makes each call on both servers.
type hbasePair struct {
	t              *testing.T
	peer, stele    *hbasetest.Client
	peerREST, rest string
	record         strings.Builder
	tally
}

func (p *hbasePair) agree(call, want, got string) {
	if p.total++; want != got {
		if p.differed++; p.differed <= maxShownDifferences {
			same := 0
			for same < min(len(want), len(got)) && want[same] == got[same] {
				same++
			}
			from := max(0, strings.LastIndex(want[:same], " 2:<")-16)
			p.t.Logf("%s\nwant %.250s\ngot  %.250s", call, want[from:], got[from:])
		}
	}
}

func (p *hbasePair) onPeer(call string) string {
	want := p.peer.Play(call)
	fmt.Fprintf(&p.record, "%s\n%s\n", call, want)
	return want
}

func (p *hbasePair) play(call string) { p.agree(call, p.onPeer(call), p.stele.Play(call)) }

func (p *hbasePair) request(addr, method, path, accept, body string) (status int, text []byte) {
	request, err := http.NewRequest(method, "http://"+addr+path, strings.NewReader(body))
	check(p.t, err)
	request.Header = http.Header{"Accept": {accept}, "Content-Type": {"application/octet-stream"}}
	reply, err := http.DefaultClient.Do(request)
	check(p.t, err)
	text, err = io.ReadAll(reply.Body)
	check(p.t, cmp.Or(err, reply.Body.Close()))
	return reply.StatusCode, text
}

// getREST compares the two REST gateways: the status, and every byte of a reply that is no failure.
func (p *hbasePair) getREST(path, accept string) {
	outcome := func(addr string) string {
		status, text := p.request(addr, http.MethodGet, path, accept, "")
		if status != http.StatusOK {
			text = nil
		}
		return fmt.Sprintf("%d %q", status, xmlShorthand.ReplaceAll(text, []byte("<$1$2></$1>")))
	}
	if p.peerREST != "" {
		p.agree("GET "+path+" as "+accept, outcome(p.peerREST), outcome(p.rest))
	}
}

var xmlShorthand = regexp.MustCompile(`<(CellSet|Cell)( [^<>]*)?/>`)

// playREST makes a Thrift call on HBase, and the request that means the same on Stele.
func (p *hbasePair) playREST(call, method, path, body string) {
	status, text := p.request(p.rest, method, path, "application/json", body)
	got := string(text)
	if status == http.StatusOK && method != http.MethodGet {
		got = "{}"
	} else if status == http.StatusOK || got == "Not found\r\n" {
		got = rowsAsThrift(text)
	}
	p.agree(method+" "+path, p.onPeer(call), hbasetest.Outcome(got))
}

func rowsAsThrift(text []byte) string {
	var set struct {
		Row []struct {
			Key  []byte
			Cell []struct {
				Column    []byte
				Timestamp int64
				Value     []byte `json:"$"`
			}
		}
	}
	_ = json.Unmarshal(text, &set) // what is not JSON has no rows
	var rows []string
	for _, row := range set.Row {
		var cells []string
		for _, c := range row.Cell {
			cells = append(cells, fmt.Sprintf("%+q:{1:%+q 2:%dL}", c.Column, c.Value, c.Timestamp))
		}
		rows = append(rows, fmt.Sprintf("{1:%+q 2:<%s>}", row.Key, strings.Join(cells, " ")))
	}
	return "{0:[" + strings.Join(rows, " ") + "]}"
}

// TestHBaseDifferential compares Stele with HBase behind its own gateways. Each round has new tables,
// and ten times as many calls as -rounds.
func TestHBaseDifferential(t *testing.T) {
	server := startSteleHBase(t)
	thrift, rest := startHBase(t)
	p := &hbasePair{t: t, peer: hbasetest.Dial(t, thrift, false, false), peerREST: rest, rest: server.Addr("hbase-rest"), tally: tally{name: "HBase"}}
	for round := range 4 {
		p.stele = hbasetest.Dial(t, server.Addr("hbase"), round&1 != 0, round&2 != 0)
		g := &hbaseCalls{Rand: rand.New(rand.NewPCG(*seedFlag, uint64(round))), table: fmt.Sprint("t", round), emptyQualifiers: round == 1}
		p.play(fmt.Sprintf(`createTable {1:%q 2:[{1:"a:" 2:3} {1:"ab" 2:1} {1:"b" 2:2} {1:"ttl" 2:2 9:86400}]}`, g.table))
		for step := range 10 * *roundsFlag {
			if g.step(p); step%500 == 299 {
				p.play(fmt.Sprintf("majorCompact {1:%q}", g.table))
			}
		}
		for range *roundsFlag {
			p.play(g.timed())
			time.Sleep(2 * time.Millisecond) // within one millisecond, HBase's own order is by chance
		}
		for _, name := range []string{"deleteTable", "enableTable", "disableTable", "disableTable", "deleteTable", "getRow"} {
			p.play(fmt.Sprintf(`%s {1:%q 2:"r"}`, name, g.table))
		}
	}
	if *hbaseRecord != "" {
		check(t, os.WriteFile(*hbaseRecord, []byte(p.record.String()), 0o644))
	}
	p.report(t, 1)
}

// TestHappyBase runs a client over each transport and protocol, and then the row-key guide's examples.
func TestHappyBase(t *testing.T) {
	host, port, _ := strings.Cut(startSteleHBase(t).Addr("hbase"), ":")
	python := program(t, "python3")
	output(t, python, "python/readings.py", host, port)

	guide, err := os.ReadFile("../docs/row-keys.md")
	check(t, err)
	var script, want string
	blocks := regexp.MustCompile("(?s)```(python|text)\n(.*?)```").FindAllStringSubmatch(string(guide), -1)
	for _, block := range blocks {
		if block[1] == "python" {
			script += block[2]
		} else {
			want += block[2]
		}
	}
	got := output(t, python, "-c", strings.Replace(script, "9090", port, 1))
	if strings.TrimSpace(got) != strings.TrimSpace(want) || want == "" {
		t.Errorf("the guide's examples print\n%s\nand it says\n%s", got, want)
	}
}

func percentEncoded(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
