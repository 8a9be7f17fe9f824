package interp

import (
	"math"
	"strings"
)

// maxChain is how many __index or __newindex tables one access follows, as in Lua.
const maxChain = 100

func (m *Machine) metatable(v Value) *Table {
	switch v := v.(type) {
	case *Table:
		return v.Meta
	case string:
		return m.stringMeta
	}
	return nil
}

func (m *Machine) metamethod(v Value, event string) Value { return m.metatable(v).Field(event) }

func (m *Machine) eitherMetamethod(a, b Value, event string) Value {
	if handler := m.metamethod(a, event); handler != nil {
		return handler
	}
	return m.metamethod(b, event)
}

// sharedMetamethod returns the handler of a comparison, which both operands must have.
func (m *Machine) sharedMetamethod(a, b Value, event string) Value {
	if handler := m.metamethod(a, event); handler == m.metamethod(b, event) {
		return handler
	}
	return nil
}

func (m *Machine) failOperand(action string, v Value, s *site) {
	if s == nil || s.kind == "" {
		m.Fail("attempt to %s a %s value", action, TypeName(v))
	} else {
		m.Fail("attempt to %s %s '%s' (a %s value)", action, s.kind, s.name, TypeName(v))
	}
}

// index is object[key].
func (m *Machine) index(object, key Value) Value {
	named := m.site
	for range maxChain {
		t, isTable := object.(*Table)
		if isTable {
			if v := t.Get(key); v != nil {
				return v
			}
		}
		switch handler := m.metamethod(object, "__index").(type) {
		case nil:
			if !isTable {
				m.failOperand("index", object, named)
			}
			return nil
		case *Function:
			return m.callHandler(handler, object, key)
		default:
			object, named = handler, nil
		}
	}
	m.Fail("loop in gettable")
	return nil
}

// callHandler calls a metamethod. Unlike with [Machine.Call], its errors name the Lua code that led to it.
func (m *Machine) callHandler(handler Value, args ...Value) Value {
	base, site := len(m.stack), m.site
	m.stack = append(m.stack, args...)
	m.call(handler, base)
	m.site = site
	return m.first(base)
}

// assign is object[key] = value.
func (m *Machine) assign(object, key, value Value) {
	named := m.site
	for range maxChain {
		handler := m.metamethod(object, "__newindex")
		if t, ok := object.(*Table); ok && (handler == nil || t.ReadOnly || t.Get(key) != nil) {
			m.RawSet(t, key, value)
			return
		}
		switch handler.(type) {
		case nil:
			m.failOperand("index", object, named)
		case *Function:
			m.callHandler(handler, object, key, value)
			return
		}
		object, named = handler, nil
	}
	m.Fail("loop in settable")
}

const readOnlyMessage = "Attempt to modify a readonly table"

// RawSet is [Table.Set] with the checks that a script's keys and tables need.
func (m *Machine) RawSet(t *Table, key, value Value) {
	if t.ReadOnly {
		m.Fail(readOnlyMessage)
	}
	if key == nil {
		m.Fail("table index is nil")
	}
	if f, ok := key.(float64); ok && math.IsNaN(f) {
		m.Fail("table index is NaN")
	}
	m.Charge(ObjectBytes)
	t.Set(key, value)
}

var arithmeticEvents = map[byte]string{
	'+': "__add", '-': "__sub", '*': "__mul", '/': "__div", '%': "__mod", '^': "__pow", negate: "__unm",
}

const negate = '~'

func calculate(operator byte, x, y float64) float64 {
	switch operator {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	case '/':
		return x / y
	case '%':
		return x - float64(math.Floor(x/y)*y) // The conversion forbids a fused multiply-add.
	case '^':
		return pow(x, y)
	}
	return -x
}

// arithmetic handles operands that are not both numbers.
func (m *Machine) arithmetic(operator byte, a, b Value, left, right *site) Value {
	x, leftOK := ToNumber(a)
	y, rightOK := ToNumber(b)
	if leftOK && rightOK {
		return box(calculate(operator, x, y))
	}
	handler := m.eitherMetamethod(a, b, arithmeticEvents[operator])
	if handler == nil {
		if leftOK {
			a, left = b, right
		}
		m.failOperand("perform arithmetic on", a, left)
	}
	return m.callHandler(handler, a, b)
}

func (m *Machine) tablesEqual(a, b *Table) bool {
	handler := m.sharedMetamethod(a, b, "__eq")
	return handler != nil && Truthy(m.callHandler(handler, a, b))
}

// less is a < b, or a <= b.
func (m *Machine) less(a, b Value, orEqual bool) bool {
	switch x := a.(type) {
	case float64:
		if y, ok := b.(float64); ok {
			return x < y || orEqual && x == y
		}
	case string:
		if y, ok := b.(string); ok {
			return x < y || orEqual && x == y
		}
	}
	if TypeName(a) != TypeName(b) {
		m.Fail("attempt to compare %s with %s", TypeName(a), TypeName(b))
	}
	if handler := m.sharedMetamethod(a, b, "__le"); orEqual && handler != nil {
		return Truthy(m.callHandler(handler, a, b))
	}
	handler := m.sharedMetamethod(a, b, "__lt")
	if handler == nil {
		m.Fail("attempt to compare two %s values", TypeName(a))
	}
	if orEqual {
		return !Truthy(m.callHandler(handler, b, a))
	}
	return Truthy(m.callHandler(handler, a, b))
}

func isText(v Value) bool {
	switch v.(type) {
	case string, float64:
		return true
	}
	return false
}

// concatenate pops the values from base up and joins them, from the right.
func (m *Machine) concatenate(base int, operands []*site) Value {
	for top := len(m.stack); top-base > 1; top = len(m.stack) {
		from := top
		for from > base && isText(m.stack[from-1]) {
			from--
		}
		if top-from >= 2 {
			m.stack = append(m.stack[:from], m.join(m.stack[from:]))
			continue
		}
		a, b := m.stack[top-2], m.stack[top-1]
		handler := m.eitherMetamethod(a, b, "__concat")
		if handler == nil {
			culprit := top - 2
			if isText(a) {
				culprit++
			}
			m.failOperand("concatenate", m.stack[culprit], operands[culprit-base])
		}
		result := m.callHandler(handler, a, b)
		m.stack = append(m.stack[:top-2], result)
	}
	return m.first(base)
}

// join concatenates strings and numbers.
func (m *Machine) join(parts []Value) string {
	const numberBytes = 21
	size := 0
	for _, part := range parts {
		if s, ok := part.(string); ok {
			size += len(s)
		} else {
			size += numberBytes
		}
	}
	m.ChargeString(size)
	var joined strings.Builder
	joined.Grow(size)
	for _, part := range parts {
		if s, ok := part.(string); ok {
			joined.WriteString(s)
		} else {
			var buffer [numberBytes]byte
			joined.Write(AppendNumber(buffer[:0], part.(float64), Digits))
		}
	}
	return joined.String()
}
