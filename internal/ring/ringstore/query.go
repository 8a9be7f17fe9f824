package ringstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"slices"
	"time"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/ring"
)

// question is what one node asks of another's replica. One field besides Patience is set.
type question struct {
	// Patience, unless it is zero, is the time that the client has left.
	Patience time.Duration

	Query   *object.Query
	Buckets *bucketsQuestion
	Map     *object.MapTask
	Time    bool
}

type bucketsQuestion struct {
	Type, After string
	Limit       int
}

type answer struct {
	Matches []object.Match
	Buckets []string
	Outputs []object.MapOutput
	Time    item.Instant
}

func encode[T question | answer](message T) []byte {
	var b bytes.Buffer
	_ = gob.NewEncoder(&b).Encode(message) // every field can be encoded
	return b.Bytes()
}

func decode[T question | answer](b []byte) (message T, err error) {
	err = gob.NewDecoder(bytes.NewReader(b)).Decode(&message)
	return message, err
}

// before encodes a question that is to be given up at a client's deadline.
func (q question) before(ctx context.Context) []byte {
	if deadline, limited := ctx.Deadline(); limited {
		q.Patience = max(1, time.Until(deadline))
	}
	return encode(q)
}

func (h host) Answer(asked []byte, within []ring.Range) ([]byte, error) {
	q, err := decode[question](asked)
	ctx := h.ctx
	if q.Patience != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, q.Patience)
		defer cancel()
	}
	var a answer
	switch {
	case err != nil:
	case q.Query != nil:
		for _, r := range within {
			q.Query.Within = append(q.Query.Within, object.Range(r))
		}
		a.Matches, err = h.objects.Query(ctx, *q.Query)
	case q.Buckets != nil:
		a.Buckets, err = h.objects.Buckets(ctx, q.Buckets.Type, q.Buckets.After, q.Buckets.Limit)
	case q.Map != nil:
		a.Outputs, err = h.objects.Map(ctx, *q.Map)
	case q.Time:
		a.Time = h.now()
	}
	return encode(a), err
}

// Query implements [object.Store].
func (s *Store) Query(ctx context.Context, q object.Query) ([]object.Match, error) {
	if _, err := s.Props(ctx, q.Bucket); err != nil {
		return nil, err
	}
	return s.query(ctx, q)
}

func (s *Store) query(ctx context.Context, q object.Query) (all []object.Match, _ error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	q.Within = nil
	answers, err := s.node.Cover(s.copies(q.Bucket), question{Query: &q}.before(ctx))
	for _, encoded := range answers {
		a, decodeErr := decode[answer](encoded)
		all, err = append(all, a.Matches...), cmp.Or(err, decodeErr)
	}
	if len(answers) > 1 {
		slices.SortFunc(all, q.Compare)
	}
	return all[:max(0, min(len(all), q.Limit))], forClient(err)
}

// Buckets implements [object.Store]. Nodes that cover the keys of the lowest n_val cover those of every other too.
func (s *Store) Buckets(ctx context.Context, bucketType, after string, limit int) (all []string, _ error) {
	if _, err := s.Props(ctx, object.Bucket{Type: bucketType}); err != nil {
		return nil, err
	}
	fewest := s.copies(object.Bucket{Type: bucketType})
	for _, d := range s.Definitions() {
		if d.Bucket.Type == bucketType {
			fewest = min(fewest, s.copies(d.Bucket))
		}
	}
	answers, err := s.node.Cover(fewest, question{Buckets: &bucketsQuestion{bucketType, after, limit}}.before(ctx))
	for _, encoded := range answers {
		a, decodeErr := decode[answer](encoded)
		all, err = append(all, a.Buckets...), cmp.Or(err, decodeErr)
	}
	slices.Sort(all)
	all = slices.Compact(all)
	return all[:min(len(all), limit)], forClient(err)
}

// Map implements [object.Store]. An input goes to its owners one after another, until one has the object.
func (s *Store) Map(ctx context.Context, task object.MapTask) ([]object.MapOutput, error) {
	count := len(task.Inputs)
	outputs, sources, answered := make([]object.MapOutput, count), make([][]string, count), make([]bool, count)
	for i, input := range task.Inputs {
		props, err := s.Props(ctx, input.ID.Bucket)
		if err != nil {
			return nil, err
		}
		sources[i] = s.node.Sources(input.ID.Bytes(), props.NVal)
	}
	for turn := 0; ctx.Err() == nil; turn++ {
		shares := map[string][]int{}
		for i := range task.Inputs {
			if !outputs[i].Found && turn < len(sources[i]) {
				shares[sources[i][turn]] = append(shares[sources[i][turn]], i)
			} else if !answered[i] {
				return nil, &object.QuorumError{Name: "r", Need: 1}
			}
		}
		if len(shares) == 0 {
			return outputs, nil
		}
		made, err := s.mapShares(ctx, task, shares)
		if err != nil {
			return nil, err
		}
		for name, theirs := range made {
			for j, i := range shares[name] {
				outputs[i], answered[i] = theirs[j], true
			}
		}
	}
	return nil, ctx.Err()
}

// mapShares runs a task's inputs of the given indexes on each node, and returns the outputs of those that answered.
func (s *Store) mapShares(ctx context.Context, task object.MapTask, shares map[string][]int) (map[string][]object.MapOutput, error) {
	questions, made := map[string][]byte{}, map[string][]object.MapOutput{}
	var own *object.MapTask
	for name, indexes := range shares {
		share := task
		share.Inputs = nil
		for _, i := range indexes {
			share.Inputs = append(share.Inputs, task.Inputs[i])
		}
		if name == s.config.Ring.Name {
			own = &share
		} else {
			questions[name] = question{Map: &share}.before(ctx)
		}
	}
	await := s.node.Ask(questions)
	if own != nil {
		outputs, err := s.objects.Map(ctx, *own)
		if made[s.config.Ring.Name] = outputs; err != nil {
			return nil, err
		}
	}
	for _, reply := range await() {
		if ring.IsAway(reply.Err) {
			continue
		} else if reply.Err != nil {
			return nil, reply.Err
		}
		a, err := decode[answer](reply.Body)
		if err != nil || len(a.Outputs) != len(shares[reply.From]) {
			return nil, cmp.Or(err, frame.ErrDamaged)
		}
		made[reply.From] = a.Outputs
	}
	return made, nil
}
