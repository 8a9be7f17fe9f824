package cell

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// Objects names the tables, for [Engine.CheckObject].
func (e *Engine) Objects() (names []catalog.Name) {
	for _, namespace := range e.catalog.Databases() {
		for _, entry := range e.catalog.List(namespace) {
			if entry.Name.Object != "" {
				names = append(names, entry.Name)
			}
		}
	}
	return names
}

// CheckObject verifies that each of a table's keys is a cell or a marker, of a family that the table has
// had, and under its row's token.
func (e *Engine) CheckObject(ctx context.Context, name catalog.Name) error {
	entry := e.catalog.Lease(name)
	if entry == nil {
		return nil
	}
	defer entry.Release()
	for pair, err := range e.store.Scan(ctx, kv.Whole(entry.Value.cells)) {
		if err != nil {
			return err
		}
		if fault := entry.Value.faultOf(pair); fault != "" {
			return fmt.Errorf("the cell with the key %.200x %s", pair.Key.Bytes, fault)
		}
	}
	return nil
}

func (t *Table) faultOf(pair kv.Pair) string {
	const malformed, stringEnd = "is malformed", "\x00\x01"
	if len(pair.Key.Bytes) < tailBytes {
		return malformed
	}
	column, _, kind := splitTail(pair.Key.Bytes)
	row, rest, hasRow := bytes.Cut(column, []byte(stringEnd))
	_, rest, hasFamily := bytes.Cut(rest, []byte{0})
	number, width := binary.Uvarint(rest)
	if !hasRow || !isEscaped(row) || !hasFamily || width <= 0 || len(rest) == width || kind > putKind {
		return malformed
	}
	section, qualifier := rest[width], rest[width+1:]
	name, hasEnd := bytes.CutSuffix(qualifier, []byte(stringEnd))
	isColumn := section == columnSection && hasEnd && isEscaped(name)
	switch {
	case !isColumn && (section != familySection || len(qualifier) > 0 || kind == putKind):
		return malformed
	case pair.Key.Token != tokenOf(keyenc.String(column)):
		return "lies under another row's token"
	case number > t.lastNumber:
		return "is of a family that the table never had"
	case kind != putKind && len(pair.Value) != len(writer{}.made):
		return "is a marker with no time"
	}
	return ""
}

// isEscaped reports whether each zero is followed by the byte that tells it from a name's end.
func isEscaped(name []byte) bool {
	return bytes.Count(name, []byte{0}) == bytes.Count(name, []byte{0, 0xFF})
}
