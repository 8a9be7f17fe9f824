package modify

import (
	"math"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// maxTTLSeconds is Cassandra's limit of twenty years.
const maxTTLSeconds = 20 * 365 * 24 * 60 * 60

// using is a USING clause. A term that it lacks is nil.
type using struct{ timestamp, ttl term.Term }

func compileUsing(scope *term.Scope, clause syntax.Using) (u using, err error) {
	if clause.Timestamp != nil {
		u.timestamp, err = term.Compile(scope, clause.Timestamp, term.Receiver{Name: "[timestamp]", Type: types.Bigint})
	}
	if clause.TTL != nil && err == nil {
		u.ttl, err = term.Compile(scope, clause.TTL, term.Receiver{Name: "[ttl]", Type: types.Int})
	}
	return u, err
}

func (u using) bindTimestamp(env *term.Env, fallback int64) (int64, error) {
	timestamp := fallback
	if u.timestamp != nil && !term.IsUnset(u.timestamp, env) {
		v, err := u.timestamp.Eval(env)
		if err != nil {
			return 0, cqlerr.Invalid("Invalid timestamp value: %v", err)
		}
		if len(v) == 0 {
			return 0, cqlerr.Invalid("Invalid null value of timestamp")
		}
		timestamp = types.Int64(v)
	}
	if timestamp == math.MinInt64 {
		return 0, cqlerr.Invalid("Out of bound timestamp, must be in [%d, %d]", int64(-math.MaxInt64), int64(math.MaxInt64))
	}
	return timestamp, nil
}

// bindTTL takes null, like 0, as no TTL, whatever the table's default.
func (u using) bindTTL(env *term.Env, fallback int32) (int32, error) {
	if u.ttl == nil || term.IsUnset(u.ttl, env) {
		return fallback, nil
	}
	v, err := u.ttl.Eval(env)
	switch ttl := types.Int64(v); {
	case err != nil:
		return 0, cqlerr.Invalid("Invalid TTL value: %v", err)
	case ttl < 0:
		return 0, cqlerr.Invalid("A TTL must be greater or equal to 0, but was %d", ttl)
	case ttl > maxTTLSeconds:
		return 0, cqlerr.Invalid("ttl is too large. requested (%d) maximum (%d)", ttl, maxTTLSeconds)
	default:
		return int32(ttl), nil
	}
}
