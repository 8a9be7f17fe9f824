package mixedload

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

// keys changes a value of each of Redis's types in one transaction.
type keys struct {
	conn    net.Conn
	replies *bufio.Reader
	id      string
}

func newKeys(s *Session, id string) lane {
	conn := s.dial("redis")
	return keys{conn, bufio.NewReader(conn), id}
}

// exec runs commands in a transaction. A $ in them stands for the start of the lane's keys.
func (k keys) exec(commands ...string) ([]resp.Value, error) {
	_, err := fmt.Fprintf(k.conn, "MULTI\r\n%s\r\nEXEC\r\n", strings.ReplaceAll(strings.Join(commands, "\r\n"), "$", k.id+":"))
	var reply resp.Value
	for i := 0; i < len(commands)+2 && err == nil; i++ {
		reply, err = resp.Read(k.replies)
	}
	for _, value := range append(reply.Items, reply) {
		if value.Kind == resp.Error {
			err = errors.Join(err, errors.New(string(value.Text)))
		}
	}
	return reply.Items, err
}

func (k keys) create(context.Context) error {
	_, err := k.exec("SET $steps 0", "XGROUP CREATE $stream readers 0 MKSTREAM")
	return err
}

// apply gives some keys an expiry in the year 2100.
func (k keys) apply(_ context.Context, c change) error {
	commands := fmt.Sprintf("HSET $hash %d %s\nZADD $ranks %d %[1]d\nSADD $set %[1]d\nSET $%[1]d %s EXAT 4102444800\nINCR $steps\n"+
		"LPUSH $list %d\nLTRIM $list 0 150\nXADD $stream MAXLEN 150 %[3]d-0 slot %[1]d\nXREADGROUP GROUP readers one STREAMS $stream >\n"+
		"XACK $stream readers %[4]d-0 %[5]d-0", c.slot, c.value, c.step, max(0, c.step-10), max(0, c.step-11))
	if c.deletes() {
		commands = fmt.Sprintf("HDEL $hash %d\nZREM $ranks %[1]d\nSREM $set %[1]d\nDEL $%[1]d", c.slot)
	}
	_, err := k.exec(strings.Split(commands, "\n")...)
	return err
}

func number(v resp.Value) int {
	n, _ := strconv.Atoi(strings.TrimSuffix(string(v.Text), "-0")) // anything else differs as 0
	return n
}

func hashOf(reply resp.Value) contents {
	hash := contents{}
	for i := 0; i < len(reply.Items); i += 2 {
		hash[number(reply.Items[i])] = string(reply.Items[i+1].Text)
	}
	return hash
}

func (k keys) read(context.Context) (reading, error) {
	all := "MGET"
	for slot := range slots {
		all += fmt.Sprint(" $", slot)
	}
	replies, err := k.exec("HGETALL $hash", "ZRANGE $ranks 0 -1 WITHSCORES", "SMEMBERS $set", all, "GET $steps", "LINDEX $list 0", "XREVRANGE $stream + - COUNT 1")
	if err != nil {
		return reading{}, err
	}
	hash, ranks, set, texts, last := hashOf(replies[0]), contents{}, contents{}, contents{}, 0
	for i := 0; i < len(replies[1].Items); i += 2 {
		last = number(replies[1].Items[i+1])
		ranks[number(replies[1].Items[i])] = valueOf(last)
	}
	for _, member := range replies[2].Items {
		set[number(member)] = hash[number(member)]
	}
	for slot, value := range replies[3].Items {
		if len(value.Text) > 0 {
			texts[slot] = string(value.Text)
		}
	}
	if puts := last - last/5; number(replies[4]) != puts || number(replies[5]) != last || last > 0 && number(replies[6].Items[0].Items[0]) != last {
		err = fmt.Errorf("the last put is step %d, but the count, the list and the stream have %v", last, replies[4:])
	}
	return reading{views: map[string]contents{"the hash": hash, "the sorted set": ranks, "the set": set, "the strings": texts}}, err
}
