package redisbench

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

// ValueBytes is the size of the values that [Load] stores.
const ValueBytes = 200

// converse sends count requests, a thousand at once, and checks the text of each reply.
func converse(addr string, count int, request func(n int) (args []string, want string)) (err error) {
	const depth = 1000
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	for n, replies := 0, bufio.NewReader(conn); n < count; {
		var w resp.Writer
		var wanted []string
		for ; n < count && len(wanted) < depth; n++ {
			args, want := request(n)
			w.Command(args...)
			wanted = append(wanted, want)
		}
		if _, err := conn.Write(w.Bytes); err != nil {
			return err
		}
		for _, want := range wanted {
			if got, err := resp.Read(replies); err != nil || string(got.Text) != want {
				return errors.Join(fmt.Errorf("the reply is wrong: %.60s, want %.60q", got, want), err)
			}
		}
	}
	return nil
}

// Ready returns nil once a server reads its keys.
func Ready(addr string) error {
	return converse(addr, 1, func(int) ([]string, string) { return []string{"TYPE", "absent"}, "none" })
}

// pair returns a key, and a value that follows from it and does not compress.
func pair(n int) (key, value string) {
	var b []byte
	for noise := rand.NewPCG(uint64(n), 0); len(b) < ValueBytes; {
		b = binary.BigEndian.AppendUint64(b, noise.Uint64())
	}
	return "key:" + strconv.Itoa(n), string(b)
}

// Load stores that many keys.
func Load(addr string, keys int) error {
	return converse(addr, keys, func(n int) ([]string, string) {
		key, value := pair(n)
		return []string{"SET", key, value}, "OK"
	})
}

// Read checks some of the loaded keys, at random.
func Read(addr string, keys, reads int) error {
	return converse(addr, reads, func(int) ([]string, string) {
		key, value := pair(rand.N(keys))
		return []string{"GET", key}, value
	})
}
