package mixedload

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
)

// items keeps an item for each slot, with the slot in its flags.
type items struct {
	conn    net.Conn
	replies *bufio.Reader
	id      string
}

func newItems(s *Session, id string) lane {
	conn := s.dial("memcached")
	return items{conn, bufio.NewReader(conn), id}
}

func (items) create(context.Context) error { return nil }

func (m items) ask(request string) (string, error) {
	if _, err := m.conn.Write([]byte(request)); err != nil {
		return "", err
	}
	line, err := m.replies.ReadString('\n')
	return strings.TrimSpace(line), err
}

func (m items) apply(_ context.Context, c change) error {
	request, want := fmt.Sprintf("set %s:%d %[2]d 0 %d\r\n%s\r\n", m.id, c.slot, len(c.value), c.value), "STORED"
	if c.deletes() {
		request, want = fmt.Sprintf("delete %s:%d\r\n", m.id, c.slot), "DELETED"
	}
	reply, err := m.ask(request)
	if err == nil && reply != want {
		err = errors.New(reply)
	}
	return err
}

func (m items) read(context.Context) (reading, error) {
	request, view := "get", contents{}
	for slot := range slots {
		request += fmt.Sprintf(" %s:%d", m.id, slot)
	}
	line, err := m.ask(request + "\r\n")
	for err == nil && line != "END" {
		var slot, flags int
		if _, err := fmt.Sscanf(line, "VALUE "+m.id+":%d %d", &slot, &flags); err != nil || slot != flags {
			return reading{}, errors.New(line)
		}
		if view[slot], err = m.ask(""); err == nil {
			line, err = m.ask("")
		}
	}
	return reading{views: map[string]contents{"the items": view}}, err
}
