package lua

import (
	"strings"

	"github.com/steledb/stele/internal/wire/redis/lua/interp"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// maxReplyDepth cuts a table that holds itself, near where Redis does.
const maxReplyDepth = 7990

// fromReply converts the reply of a command.
func (s *Sandbox) fromReply(v resp.Value) interp.Value {
	s.machine.Charge(interp.ValueBytes + len(v.Text))
	switch v.Kind {
	case resp.Bulk:
		return string(v.Text)
	case resp.Integer:
		return interp.Int(int(v.Int))
	case resp.Status:
		if string(v.Text) == "OK" {
			return interp.NewRecord("ok", "OK") // A constant needs no allocation.
		}
		return interp.NewRecord("ok", string(v.Text))
	case resp.Error:
		return errorTable(string(v.Text))
	case resp.Null:
		if s.run.three {
			return nil
		}
		return false
	case resp.Boolean:
		return v.Int == 1
	case resp.Double:
		f, _ := interp.ToNumber(string(v.Text))
		return interp.NewRecord("double", f)
	case resp.BigNumber:
		return interp.NewRecord("big_number", string(v.Text))
	case resp.Verbatim:
		format, text, _ := strings.Cut(string(v.Text), ":")
		t := interp.NewRecord("string", text)
		t.Set("format", format)
		return interp.NewRecord("verbatim_string", t)
	case resp.Map:
		t := &interp.Table{}
		for i := 0; i+1 < len(v.Items); i += 2 {
			s.machine.RawSet(t, s.fromReply(v.Items[i]), s.fromReply(v.Items[i+1]))
		}
		return interp.NewRecord("map", t)
	case resp.Set:
		t := &interp.Table{}
		for _, item := range v.Items {
			s.machine.RawSet(t, s.fromReply(item), true)
		}
		return interp.NewRecord("set", t)
	}
	values := make([]interp.Value, len(v.Items))
	for i, item := range v.Items {
		values[i] = s.fromReply(item)
	}
	return interp.NewArray(values)
}

// writeReply converts what a script returns. Tables that share tables can make a reply of any
// size, so it is charged to the script.
func (s *Sandbox) writeReply(value interp.Value, depth int) {
	w := s.run.reply
	if s.machine.Charge(interp.ValueBytes); depth > maxReplyDepth {
		w.Error("ERR reached lua stack limit")
		return
	}
	switch v := value.(type) {
	case string:
		w.Text(s.charged(v))
	case float64:
		w.Int(interp.Truncate(v))
	case bool:
		if v && !s.run.three {
			w.Int(1)
		} else if s.run.three {
			w.Bool(v)
		} else {
			w.Null()
		}
	case *interp.Table:
		if !s.writeTagged(v, depth) {
			s.writeArray(v, depth)
		}
	default:
		w.Null()
	}
}

func (s *Sandbox) charged(text string) string {
	s.machine.Charge(len(text))
	return text
}

func (s *Sandbox) writeArray(t *interp.Table, depth int) {
	n := 0
	for t.At(n+1) != nil {
		n++
	}
	s.run.reply.Array(n)
	for i := range n {
		s.writeReply(t.At(i+1), depth+1)
	}
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// writeTagged writes a table that has a field which names a kind of reply, and reports whether it has.
func (s *Sandbox) writeTagged(t *interp.Table, depth int) bool {
	w := s.run.reply
	verbatim, _ := t.Field("verbatim_string").(*interp.Table)
	format, hasFormat := verbatim.Field("format").(string)
	if text, ok := t.Field("err").(string); ok {
		w.Error(strings.TrimRight(beforeNUL(s.charged(text)), "\r\n"))
	} else if text, ok := t.Field("ok").(string); ok {
		w.Status(beforeNUL(s.charged(text)))
	} else if f, ok := t.Field("double").(float64); ok {
		w.Double(f)
	} else if digits, ok := t.Field("big_number").(string); ok {
		w.BigNumber(oneLine.Replace(s.charged(digits)))
	} else if text, ok := verbatim.Field("string").(string); ok && hasFormat {
		w.Verbatim((format[:min(len(format), 3)] + "   ")[:3], s.charged(text))
	} else if pairs, ok := t.Field("map").(*interp.Table); ok {
		w.Map(count(pairs))
		for key, value := range pairs.All() {
			s.writeReply(key, depth+1)
			s.writeReply(value, depth+1)
		}
	} else if members, ok := t.Field("set").(*interp.Table); ok {
		w.Set(count(members))
		for member := range members.All() {
			s.writeReply(member, depth+1)
		}
	} else {
		return false
	}
	return true
}

func count(t *interp.Table) (n int) {
	for range t.All() {
		n++
	}
	return n
}
