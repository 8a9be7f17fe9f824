package interp

import "slices"

func tableLibrary() *Table {
	return NewLibrary(map[string]Native{
		"concat": tableConcat, "insert": tableInsert, "remove": tableRemove, "sort": tableSort,
		"maxn": tableMaxN, "foreach": tableForEach, "foreachi": tableForEachPosition,
		"getn": func(c Call) int { return c.Return(Int(c.table(1).Len())) },
		"setn": func(c Call) int { c.Fail("'setn' is obsolete"); return 0 },
	})
}

func tableConcat(c Call) int {
	t, separator := c.table(1), c.OptionalText(2, "")
	var joined []byte
	for i, last := c.OptionalInt(3, 1), c.OptionalInt(4, t.Len()); i <= last; i++ {
		text, ok := ToString(t.At(i))
		if !ok {
			c.Fail("invalid value (%s) at index %d in table for 'concat'", TypeName(t.At(i)), i)
		}
		if joined = c.Append(joined, text); i < last {
			joined = c.Append(joined, separator)
		}
	}
	return c.ReturnBytes(joined)
}

func tableInsert(c Call) int {
	t := c.writable()
	end := t.Len() + 1
	at := end
	if len(c.Args) == 3 {
		at = c.Int(2)
	} else if len(c.Args) != 2 {
		c.Fail("wrong number of arguments to 'insert'")
	}
	c.Charge(ValueBytes)
	for i := end; i > at; i-- {
		c.Tick()
		t.SetAt(i, t.At(i-1))
	}
	t.SetAt(at, c.Args[len(c.Args)-1])
	return 0
}

func tableRemove(c Call) int {
	t := c.writable()
	last := t.Len()
	at := c.OptionalInt(2, last)
	if at < 1 || at > last {
		return 0
	}
	removed := t.array[at-1]
	copy(t.array[at-1:], t.array[at:last])
	t.array[last-1] = nil
	return c.Return(removed)
}

// tableSort sorts a copy, since the comparison is free to change the table.
func tableSort(c Call) int {
	t := c.writable()
	less := func(a, b Value) bool { c.Tick(); return c.less(a, b, false) }
	if c.Arg(2) != nil {
		order := c.function(2)
		less = func(a, b Value) bool { return Truthy(c.Call1(order, a, b)) }
	}
	c.Charge(ValueBytes * t.Len())
	values := slices.Clone(t.array[:t.Len()])
	c.site = nil // Lua gives no position when two elements cannot be compared.
	slices.SortStableFunc(values, func(a, b Value) int {
		if less(a, b) {
			return -1
		}
		return 0
	})
	copy(t.array, values)
	return 0
}

func tableMaxN(c Call) int {
	largest := 0.0
	for key := range c.table(1).All() {
		if n, ok := key.(float64); ok {
			largest = max(largest, n)
		}
	}
	return c.Return(largest)
}

func tableForEach(c Call) int {
	t, visit := c.table(1), c.function(2)
	for key, value := range t.All() {
		if result := c.Call1(visit, key, value); result != nil {
			return c.Return(result)
		}
	}
	return 0
}

func tableForEachPosition(c Call) int {
	t, visit := c.table(1), c.function(2)
	for i := range t.Len() {
		if result := c.Call1(visit, Int(i+1), t.At(i+1)); result != nil {
			return c.Return(result)
		}
	}
	return 0
}
