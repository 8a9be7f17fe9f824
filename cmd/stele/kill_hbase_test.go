package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
)

// rowWrite is a writer's nth write, which gives n to both families of its row.
func rowWrite(writer, n int) string {
	return fmt.Sprintf(`mutateRowTs {1:"t" 2:"%d" 3:[{2:"a:n" 3:"%d"} {2:"a:pad" 3:%q} {2:"b:n" 3:"%[2]d"}] 4:%[2]dL}`, writer, n, strings.Repeat("p", 2000))
}

func TestKillUnderLoadLosesNoAcknowledgedThriftWrite(t *testing.T) {
	data, acknowledged := t.TempDir(), make([]int, killWriters)
	for kill := range 3 {
		server := stele(t, nil, "serve", "--data", data, "--only", "hbase", "--port", "hbase=0", "--cache", "16MiB")
		addr := startedWith(t, server)[0]
		var conns []net.Conn
		var clients []*hbasetest.Client
		for writer, n := range acknowledged {
			conn, err := net.Dial("tcp", addr)
			check(t, err)
			client := hbasetest.NewClient(t, conn, false, false)
			if conns, clients = append(conns, conn), append(clients, client); kill == 0 {
				client.Call(`createTable {1:"t" 2:[{1:"a"} {1:"b"}]}`)
				continue
			}
			const row = `{0:[{1:"%d" 2:<"a:n":{1:"%d" 2:%[2]dL} "b:n":{1:"%[2]d" 2:%[2]dL}>}]}`
			got := client.Call(`getRowWithColumns {1:"t" 2:"%d" 3:["a:n" "b:n"]}`, writer)
			if got != fmt.Sprintf(row, writer, n) && got != fmt.Sprintf(row, writer, n+1) {
				t.Fatalf("writer %d has %s after %d acknowledged writes", writer, got, n)
			}
		}
		killUnderLoad(t, server, acknowledged, func(writer, n int) error {
			reply, err := clients[writer].Try(rowWrite(writer, n+1))
			if err == nil && reply != "{}" {
				t.Errorf("a write gets %s", reply)
			}
			return err
		}, func() {
			for _, conn := range conns {
				_ = conn.Close() // the server is gone
			}
		})
	}
}

func restCall(method, url, format, body string) ([]byte, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {format}, "Accept": {format}}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(reply.Body)
	if err = cmp.Or(err, reply.Body.Close()); err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", reply.Status, text)
	}
	return text, err
}

func TestKillUnderLoadLosesNoAcknowledgedIncrement(t *testing.T) {
	const json = "application/json"
	data, acknowledged := t.TempDir(), make([]int, killWriters)
	for kill := range 2 {
		server := stele(t, nil, "serve", "--data", data, "--only", "hbase-rest", "--port", "hbase-rest=0", "--cache", "16MiB")
		table := startedWith(t, server)[0] + "t/"
		_, err := restCall("POST", table+"schema", json, `{"ColumnSchema":[{"name":"a"}]}`)
		check(t, err)
		for writer := 0; writer < killWriters && kill > 0; writer++ {
			count, err := restCall("GET", fmt.Sprint(table, writer, "/a:n"), "application/octet-stream", "")
			check(t, err)
			if extra := int(binary.BigEndian.Uint64(count)) - acknowledged[writer]; extra != 0 && extra != 1 {
				t.Fatalf("writer %d counted %x after %d acknowledged increments", writer, count, acknowledged[writer])
			}
		}
		killUnderLoad(t, server, acknowledged, func(writer, _ int) error {
			_, err := restCall("PUT", fmt.Sprint(table, writer, "/a:n?check=increment"), json, `{"Row":[{"Cell":[{"$":"MQ=="}]}]}`)
			return err
		}, http.DefaultClient.CloseIdleConnections)
	}
}
