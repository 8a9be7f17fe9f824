package vitesskv

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	formatVersion = 1
	// vschemaWait is how long a vtgate may take to hear of a new table's vindex.
	vschemaWait = 15 * time.Second
)

// startsKey holds the format version and how many processes have ever opened the store.
var startsKey = kv.Key{Space: metaSpace, Bytes: []byte("starts")}

var errDamaged = errors.New("a row of the store is damaged")

func (s *Store) prepare(ctx context.Context) error {
	if err := s.loadShards(ctx); err != nil {
		return err
	}
	if err := s.createTable(ctx); err != nil {
		return err
	}
	return s.register(ctx)
}

// createTable asks for no privilege if an operator has made the table already.
func (s *Store) createTable(ctx context.Context) error {
	a := s.options.Address
	routed, err := s.isRouted(ctx)
	if err != nil {
		return err
	}
	if routed {
		if _, err := s.queryOnce(ctx, s.db, s.selectKeys([]kv.Key{startsKey}, 0)); err == nil {
			return nil
		}
	}
	create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (space BIGINT NOT NULL, p VARBINARY(8) NOT NULL, k VARBINARY(%d) NOT NULL, "+
		"ver BIGINT NOT NULL, v LONGBLOB NOT NULL, PRIMARY KEY (space, p, k))", s.table, rowKeyBytes)
	if _, err := s.db.ExecContext(ctx, create); err != nil || routed {
		return err
	}
	// If this is refused because another process was quicker, the wait below ends well.
	refusal := s.addVindex(ctx)
	patience := vschemaWait
	if refusal != nil {
		patience = time.Second
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if routed, err = s.isRouted(ctx); routed || err != nil {
			return err
		}
		if err := upkeep.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return errors.Join(fmt.Errorf("table %s needs a binary vindex on its column p: add it to the VSchema, "+
		"or name this user in vtgate's --vschema-ddl-authorized-users", a.Table), refusal)
}

// addVindex tries again while vtgate says that some other change of the VSchema came between its read and its write.
func (s *Store) addVindex(ctx context.Context) error {
	alter := fmt.Sprintf("ALTER VSCHEMA ON `%s`.%s ADD VINDEX stele_token (p) USING `binary`", s.options.Address.Keyspace, s.table)
	for deadline := time.Now().Add(vschemaWait); ; {
		_, err := s.db.ExecContext(ctx, alter)
		if err == nil || !strings.Contains(err.Error(), "version was stale") || time.Now().After(deadline) { // it has no code of its own
			return err
		}
	}
}

// isRouted reports whether the VSchema shards the table by the bytes of its tokens.
func (s *Store) isRouted(ctx context.Context) (bool, error) {
	a := s.options.Address
	tables, err := s.show(ctx, "SHOW VSCHEMA TABLES")
	if err != nil || !slices.ContainsFunc(tables, func(row []string) bool { return row[0] == a.Table }) {
		return false, err
	}
	vindexes, err := s.show(ctx, fmt.Sprintf("SHOW VSCHEMA VINDEXES ON `%s`.%s", a.Keyspace, s.table))
	if err != nil || len(vindexes) == 0 {
		return false, nil //nolint:nilerr // vtgate lists a table that it has only discovered, but refuses to show its vindexes
	}
	if columns, kind := vindexes[0][0], vindexes[0][2]; columns != "p" || kind != "binary" {
		return false, fmt.Errorf("table %s is sharded by a %s vindex on %s, and needs a binary one on p", a.Table, kind, columns)
	}
	return true, nil
}

// show runs one of vtgate's own SHOW statements.
func (s *Store) show(ctx context.Context, statement string) (table [][]string, err error) {
	rows, err := s.db.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Err(), rows.Close()) }()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		row, into := make([]string, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		table, err = append(table, row), rows.Scan(into...)
	}
	return table, err
}

// register checks the format, and takes the number that keeps this process's times apart from others'.
func (s *Store) register(ctx context.Context) error {
	var starts uint64
	_, err := kv.Update(ctx, s, new(kv.Locks), startsKey, func(item kv.Item, batch *kv.Batch) error {
		if starts = 1; item.Exists() {
			if len(item.Value) < 16 {
				return errDamaged
			}
			if format := binary.BigEndian.Uint64(item.Value); format > formatVersion {
				return fmt.Errorf("its data is in format %d, and this Stele reads up to format %d: use a newer Stele", format, formatVersion)
			}
			starts += binary.BigEndian.Uint64(item.Value[8:])
		}
		batch.Set(startsKey, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, formatVersion), starts))
		return nil
	})
	s.clock.node = starts & nodeMask
	return err
}
