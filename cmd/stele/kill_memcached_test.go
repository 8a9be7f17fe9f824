package main

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
)

type cacheClient struct {
	net.Conn
	replies *bufio.Reader
}

// ask returns the words of a reply with that many lines.
func (c cacheClient) ask(request string, lines int) ([]string, error) {
	_, err := c.Write([]byte(request))
	var reply, line string
	for ; lines > 0 && err == nil; lines-- {
		line, err = c.replies.ReadString('\n')
		reply += line
	}
	return strings.Fields(reply), err
}

// A step is a quiet set, and then a count whose reply acknowledges both.
func TestKillUnderLoadLosesNoAcknowledgedItem(t *testing.T) {
	data, acknowledged := t.TempDir(), make([]int, killWriters)
	var tokens [killWriters]map[string]bool
	for kill := range kills + 1 {
		server := stele(t, nil, "serve", "--data", data, "--only", "memcached", "--port", "memcached=0", "--cache", "16MiB")
		address := started(t, server)
		var clients [killWriters]cacheClient
		for writer, n := range acknowledged {
			conn, err := net.Dial("tcp", address)
			check(t, err)
			defer func() { _ = conn.Close() }() // its server is gone
			if clients[writer] = (cacheClient{conn, bufio.NewReader(conn)}); kill == 0 {
				tokens[writer] = map[string]bool{}
				continue
			}
			count, err := clients[writer].ask(fmt.Sprintf("mg count%d v\r\n", writer), 2)
			check(t, err)
			if count[2] == fmt.Sprint(n+1) {
				acknowledged[writer]++
			} else if count[2] != fmt.Sprint(n) {
				t.Fatalf("writer %d has counted %s after %d acknowledged steps", writer, count[2], n)
			}
			for step := range n {
				if got, err := clients[writer].ask(fmt.Sprintf("mg %d-%d s f\r\n", writer, step), 1); fmt.Sprint(got) != fmt.Sprintf("[HD s2000 f%d]", step) {
					t.Fatalf("step %d of writer %d left %v, %v", step, writer, got, err)
				}
			}
		}
		killUnderLoad(t, server, acknowledged, func(writer, n int) error {
			reply, err := clients[writer].ask(fmt.Sprintf("set %d-%d %[2]d 0 2000 noreply\r\n%2000[2]d\r\nma count%[1]d N0 J1 c\r\n", writer, n), 1)
			if err == nil && (reply[0] != "HD" || tokens[writer][reply[1]]) {
				t.Errorf("step %d of writer %d gives %v, which is an error or an old CAS", n, writer, reply)
			} else if err == nil {
				tokens[writer][reply[1]] = true
			}
			return err
		}, func() {})
	}
}
