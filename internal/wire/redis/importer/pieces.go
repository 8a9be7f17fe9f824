package importer

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

const (
	pieceItems = 1000
	pieceBytes = 4 << 20
	// draftSeconds is how long the draft of an interrupted import outlives its last piece.
	draftSeconds = 3600
)

// draft is a key that is being built in Stele under another name.
type draft struct {
	*importer
	key  []byte
	name string
}

// copyInPieces copies a key with ordinary commands. It fails only if a connection does.
func (im *importer) copyInPieces(key []byte) error {
	d := draft{im, key, "stele-import:" + rand.Text()}
	expiresAt, outcome := d.build()
	if _, refused := errors.AsType[refusal](outcome); outcome != nil {
		if !refused && !errors.Is(outcome, errGone) && !errors.Is(outcome, errExists) && !errors.Is(outcome, errType) {
			return outcome
		}
		if _, err := im.target.do("DEL", d.name); err != nil {
			return err
		}
	}
	if im.count(key, expiresAt, outcome) {
		im.summary.InPieces++
	}
	return nil
}

var errType = errors.New("its type is not one of Stele's")

func (d draft) build() (expiresAt int64, err error) {
	if exists, err := d.target.do("EXISTS", d.key); err != nil {
		return 0, err
	} else if exists.Int > 0 && !d.Replace {
		return 0, errExists
	}
	if err := d.fill(); err != nil {
		return 0, err
	}
	asked := time.Now()
	reply, err := d.source.do(d.expiryCommand(), d.key)
	if err != nil {
		return 0, err
	}
	if expiresAt, err = d.expiry(reply, asked); err != nil {
		return 0, err
	}
	return expiresAt, d.publish(expiresAt)
}

// publish gives the draft its expiry and its name at once.
func (d draft) publish(expiresAt int64) error {
	rename := "RENAMENX"
	if d.Replace {
		rename = "RENAME"
	}
	d.target.queue("MULTI")
	if expiresAt > 0 {
		d.target.queue("PEXPIREAT", d.name, expiresAt)
	} else {
		d.target.queue("PERSIST", d.name)
	}
	d.target.queue(rename, d.name, d.key)
	replies, err := d.target.do("EXEC")
	switch renamed := item(replies, 1); {
	case err != nil:
		return err
	case string(renamed.Text) == "ERR no such key":
		return errGone
	case renamed.Kind == resp.Integer && renamed.Int == 0:
		return errExists
	default:
		return d.target.check(renamed)
	}
}

func (d draft) fill() error {
	kind, err := d.source.do("TYPE", d.key)
	if err != nil {
		return err
	}
	scan := func(command string, visit func([]resp.Value) error) error {
		return d.source.scan([]any{command, d.key}, pieceItems, visit)
	}
	switch string(kind.Text) {
	case "none":
		return errGone
	case "string":
		return d.fillString()
	case "list":
		return d.fillList()
	case "set":
		return scan("SSCAN", func(members []resp.Value) error { return d.add("SADD", members, 1) })
	case "zset":
		return scan("ZSCAN", func(pairs []resp.Value) error {
			for i := 1; i < len(pairs); i += 2 {
				pairs[i-1], pairs[i] = pairs[i], pairs[i-1]
			}
			return d.add("ZADD", pairs, 2)
		})
	case "hash":
		return scan("HSCAN", d.addFields)
	case "stream":
		return d.fillStream()
	}
	return fmt.Errorf("%w (%s)", errType, kind.Text)
}

// send sends what is queued, and renews the draft's own expiry.
func (d draft) send() error {
	_, err := d.target.do("EXPIRE", d.name, draftSeconds)
	if d.Progress != nil {
		d.Progress(d.summary, d.expected)
	}
	return err
}

// add sends items in commands of bounded size, keeping each group of so many together.
func (d draft) add(command string, items []resp.Value, width int) error {
	for len(items) > 0 {
		args, size, n := []any{command, d.name}, 0, 0
		for ; n < len(items) && (size < pieceBytes || n%width != 0); n++ {
			args, size = append(args, items[n].Text), size+len(items[n].Text)
		}
		d.target.queue(args...)
		items = items[n:]
	}
	return d.send()
}

func (d draft) fillString() error {
	for from := 0; ; from += pieceBytes {
		piece, err := d.source.do("GETRANGE", d.key, from, from+pieceBytes-1)
		if err == nil {
			err = d.add("APPEND", []resp.Value{piece}, 1)
		}
		if err != nil || len(piece.Text) < pieceBytes {
			return err
		}
	}
}

func (d draft) fillList() error {
	for from := 0; ; from += pieceItems {
		piece, err := d.source.do("LRANGE", d.key, from, from+pieceItems-1)
		if err == nil {
			err = d.add("RPUSH", piece.Items, 1)
		}
		if err != nil || len(piece.Items) < pieceItems {
			return err
		}
	}
}

func (d draft) addFields(pairs []resp.Value) error {
	if err := d.add("HSET", pairs, 2); err != nil || len(pairs) == 0 {
		return err
	}
	command := []any{"HPEXPIRETIME", d.key, "FIELDS", len(pairs) / 2}
	for i := 0; i < len(pairs); i += 2 {
		command = append(command, pairs[i].Text)
	}
	expiries, err := d.source.do(command...)
	if refused, ok := errors.AsType[refusal](err); ok && strings.HasPrefix(refused.text, "ERR unknown command") {
		return nil // Fields cannot expire before Redis 7.4.
	} else if err != nil {
		return err
	}
	for i := 0; i < len(pairs); i += 2 {
		const missing = -2
		if at := item(expiries, i/2).Int; at > 0 {
			d.target.queue("HPEXPIREAT", d.name, at, "FIELDS", 1, pairs[i].Text)
		} else if at == missing {
			d.target.queue("HDEL", d.name, pairs[i].Text)
		}
	}
	return d.send()
}
