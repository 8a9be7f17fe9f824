package modify

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/term"
)

// maxKeptItems is the longest list that a pooled execution may hold.
const maxKeptItems = 4096

// execution gathers the mutations of one commit. Its lists only grow, so parts of them can be handed out.
type execution struct {
	options *stmt.Options
	env     term.Env
	// timestamp is that of statements that have none.
	timestamp int64
	write     rows.Write
	// transaction is nil unless the commit is conditional.
	transaction *transaction
	// counted is the last statement on counters.
	counted *Statement
	// size is about what the mutations will take in the store.
	size int

	ops    []rows.Op
	values [][]byte
	bytes  []byte
	keys   restrict.Buffer
}

var executions = sync.Pool{New: func() any { return new(execution) }}

func newExecution(options *stmt.Options) *execution {
	x := executions.Get().(*execution)
	x.options, x.timestamp, x.env.Now, x.write.Now = options, options.Timestamp, options.Now, options.NowSeconds
	return x
}

func (x *execution) release() {
	if max(cap(x.write.Mutations), cap(x.ops), cap(x.values), cap(x.bytes)/64) > maxKeptItems {
		return
	}
	x.write = rows.Write{Mutations: emptied(x.write.Mutations)}
	x.ops, x.values, x.bytes = emptied(x.ops), emptied(x.values), x.bytes[:0]
	x.options, x.env.Values, x.transaction, x.counted, x.size = nil, nil, nil, nil, 0
	x.keys.Reset()
	executions.Put(x)
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

// add binds a statement, and adds its mutations and conditions.
func (x *execution) add(s *Statement, values []term.Bound) (err error) {
	x.env.Values = values
	if s.counts() {
		x.counted = s
	}
	m := rows.Mutation{Table: s.table}
	if m.Timestamp, err = s.using.bindTimestamp(&x.env, x.timestamp); err != nil {
		return err
	}
	if m.TTL, err = s.using.bindTTL(&x.env, s.table.Options.DefaultTTL); err != nil {
		if x.transaction == nil {
			return err
		}
		x.transaction.refusal = cmp.Or(x.transaction.refusal, err)
	}
	if s.where == nil {
		return x.addInsert(s, m)
	}
	if x.transaction != nil {
		if err := x.transaction.checkIn(s); err != nil {
			return err
		}
	}
	partitions, err := s.where.Partitions(&x.env, &x.keys)
	if err != nil {
		return err
	}
	var clusterings [][][]byte
	var ranges []rows.Slice
	switch deletesRows := len(s.operations) == 0; {
	case deletesRows && !s.where.HasClustering():
		m.Kind, clusterings = rows.DeletePartition, noClustering
	case deletesRows && !s.where.NamesRows():
		m.Kind = rows.DeleteRange
		ranges, err = s.where.Slices(&x.env, &x.keys)
	case deletesRows:
		m.Kind = rows.DeleteRow
		fallthrough
	default:
		clusterings, err = s.where.Clusterings(&x.env, &x.keys)
	}
	if err != nil {
		return err
	}
	for _, m.Partition = range partitions {
		if err := x.addPartition(s, m, clusterings, ranges); err != nil {
			return err
		}
	}
	return nil
}

var noClustering = [][][]byte{nil}

func (x *execution) addPartition(s *Statement, m rows.Mutation, clusterings [][][]byte, ranges []rows.Slice) (err error) {
	for _, m.Slice = range ranges {
		if err := x.addMutation(s, m); err != nil {
			return err
		}
	}
	for _, m.Clustering = range clusterings {
		// Each row has its own values of uuid() and now().
		if m.Ops, err = x.bindOperations(s); err != nil {
			return err
		}
		if err := x.addMutation(s, m); err != nil {
			return err
		}
	}
	return nil
}

func (x *execution) bindOperations(s *Statement) ([]rows.Op, error) {
	first := len(x.ops)
	var formulas []term.Term
	for i := range s.operations {
		op, ok, err := s.operations[i].bind(&x.env)
		if err != nil {
			return nil, err
		}
		if ok {
			if x.ops = append(x.ops, op); s.computes {
				formulas = append(formulas, s.operations[i].formula)
			}
		}
	}
	ops := slices.Clip(x.ops[first:])
	if s.computes {
		x.transaction.computations = append(x.transaction.computations, computation{len(x.write.Mutations), ops, formulas})
	}
	return ops, nil
}

func (x *execution) addMutation(s *Statement, m rows.Mutation) error {
	if s.table.Compact {
		if err := fitCompact(&m); err != nil {
			return err
		}
	}
	clusteringBytes := totalLen(m.Clustering)
	if longest := max(clusteringBytes, totalLen(m.Slice.Start.Values), totalLen(m.Slice.End.Values)); longest > restrict.MaxKeyBytes {
		return cqlerr.Invalid("Key length of %d is longer than maximum of %d", longest, restrict.MaxKeyBytes)
	}
	x.size += len(m.Partition) + clusteringBytes + cellBytes*len(s.operations)
	for i := range m.Ops {
		x.size += len(m.Ops[i].Key) + len(m.Ops[i].Value)
	}
	if x.size > kv.MaxBatchBytes || len(x.write.Mutations) == restrict.MaxCombinations {
		return cqlerr.Invalid("The write is too large: a commit may have %d rows and %d MiB", restrict.MaxCombinations, kv.MaxBatchBytes>>20)
	}
	x.write.Mutations = append(x.write.Mutations, m)
	if x.transaction != nil {
		return x.transaction.add(&x.env, s, m.Partition, m.Clustering)
	}
	return nil
}

func totalLen(values [][]byte) (n int) {
	for _, v := range values {
		n += len(v)
	}
	return n
}

func (x *execution) commit(ctx context.Context, store *rows.Store, result *stmt.Result) error {
	if err := x.checkConsistency(); err != nil {
		return err
	}
	if len(x.write.Mutations) == 0 {
		return nil
	}
	result.MustSync = true
	if x.transaction != nil {
		return x.transaction.commit(ctx, store, &x.write, result)
	}
	_, err := store.Write(ctx, &x.write)
	return err
}

// checkConsistency refuses the levels that Cassandra does. The others change nothing.
func (x *execution) checkConsistency() error {
	level, serial := x.options.Consistency, x.options.SerialConsistency
	switch {
	case x.transaction != nil && level.IsSerial():
		return cqlerr.Invalid("%s is not supported as conditional update commit consistency: it is for the serial consistency", level)
	case x.transaction != nil && serial != stmt.Any && !serial.IsSerial():
		return cqlerr.Invalid("Invalid consistency for conditional update. Must be one of SERIAL or LOCAL_SERIAL")
	case level.IsSerial():
		return cqlerr.Invalid("You must use conditional updates for serializable writes")
	case x.counted != nil && level == stmt.Any:
		return cqlerr.Invalid("Consistency level ANY is not yet supported for counter table %s", x.counted.table.Name)
	}
	return nil
}
