// Package redisbench has the workloads for Redis's protocol. Redis's own redis-benchmark makes the
// requests at full speed, and stops at any reply that is an error.
package redisbench

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// connections is redis-benchmark's default.
const connections = 50

// Program returns a Redis that syncs each write before it replies.
func Program(path string) harness.Program {
	return harness.Program{Name: "Redis", Ready: Ready, Command: func(dir string, port int) []string {
		return []string{
			path, "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir,
			"--save", "", "--appendonly", "yes", "--appendfsync", "always",
		}
	}}
}

// run makes requests whose __rand_int__ is one of so many numbers.
func run(addr string, requests, depth, keys int, command string) (harness.Result, error) {
	const rateColumn, p99Column = 1, 6
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return harness.Result{}, err
	}
	flags := fmt.Sprintf("-h %s -p %s -c %d -n %d -P %d -r %d --csv %s", host, port, connections, requests, depth, keys, command)
	report, err := exec.Command("redis-benchmark", strings.Fields(flags)...).CombinedOutput()
	rows, _ := csv.NewReader(bytes.NewReader(report)).ReadAll() // a fault shows in their number
	if err != nil || len(rows) != 2 || len(rows[1]) <= p99Column {
		return harness.Result{}, errors.Join(fmt.Errorf("redis-benchmark printed %q", report), err)
	}
	rate, rateErr := strconv.ParseFloat(rows[1][rateColumn], 64)
	p99, p99Err := time.ParseDuration(rows[1][p99Column] + "ms")
	return harness.Result{PerSecond: rate, Requests: rate / float64(depth), P99: p99}, errors.Join(rateErr, p99Err)
}

// connect makes the requests that run does, one at a time, for a round at a set rate.
func connect(addr string, keys int, command string) (harness.Client, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return harness.Client{}, err
	}
	var request resp.Writer
	request.Command(strings.Fields(command)...)
	pieces, replies := bytes.Split(request.Bytes, []byte("__rand_int__")), bufio.NewReader(conn)
	var filled []byte
	return harness.Client{Close: conn.Close, Step: func() (int, error) {
		filled = append(filled[:0], pieces[0]...)
		for _, piece := range pieces[1:] {
			filled = fmt.Appendf(filled, "%012d%s", rand.IntN(keys), piece)
		}
		if _, err := conn.Write(filled); err != nil {
			return 0, err
		}
		if reply, err := resp.Read(replies); err != nil || reply.Kind == resp.Error {
			return 0, errors.Join(fmt.Errorf("the reply is wrong: %.60s", reply), err)
		}
		return 1, nil
	}}, nil
}

// Core returns the workloads, on that many keys or members, one request at a time and then 16 at once.
func Core(keys int) (workloads []harness.Workload) {
	const set, zadd = "SET key:__rand_int__ xxx", "ZADD zset __rand_int__ member:__rand_int__"
	loaded := map[string]bool{}
	for _, w := range []struct {
		name, command, load string
		// rate is about what a server manages one at a time, and sizes a round.
		rate int
	}{
		{"get-one-key", "GET key", "SET key xxx", 60_000}, // as redis-benchmark does by default
		{"set-one-key", "SET key xxx", "", 40_000},
		{"get", "GET key:__rand_int__", set, 60_000},
		{"set", set, set, 30_000},
		{"incr", "INCR counter:__rand_int__", "", 30_000},
		{"lpush", "LPUSH list xxx", "", 30_000},
		{"hset", "HSET hash field:__rand_int__ xxx", "", 20_000},
		{"zadd", zadd, zadd, 8_000},
		{"zrange", "ZRANGE zset 0 9", zadd, 20_000},
	} {
		prepare := func(addr string) (err error) {
			if w.load != "" && !loaded[addr+w.load] {
				loaded[addr+w.load] = true
				_, err = run(addr, 3*keys, 64, keys, w.load)
			}
			return err
		}
		for i, depth := range []int{1, 16} {
			workloads = append(workloads, harness.Workload{
				Name: w.name + []string{"", "-pipelined"}[i], Connections: connections, Pipelined: depth > 1, Prepare: prepare,
				Connect: func(addr string, _ int) (harness.Client, error) { return connect(addr, keys, w.command) },
				Tool: func(addr string, about time.Duration) (harness.Result, int, error) {
					requests := int(about.Seconds() * float64(w.rate*(1+5*i)))
					result, err := run(addr, requests, depth, keys, w.command)
					return result, requests, err
				},
			})
		}
	}
	return workloads
}
