package rows

import (
	"bytes"
	"errors"

	"github.com/steledb/stele/internal/kv"
)

// skipsPerSeek is how many unwanted rows a scan steps over before it seeks past the rest.
const skipsPerSeek = 16

// readTokens reads a range of tokens.
func (r *reader) readTokens() error {
	if r.q.Reverse {
		return errors.New("a range of tokens cannot be read in reverse")
	}
	keys := kv.Span{Space: r.table.Rows, First: storeToken(r.q.Tokens.First), Last: storeToken(r.q.Tokens.Last)}
	if r.resumes {
		if token := tokenOf(r.afterPartition); token > keys.Last {
			return nil
		} else if token >= keys.First {
			if r.afterSuffix != nil {
				if err := r.readPartition(r.afterPartition, r.afterSuffix); err != nil {
					return err
				}
			}
			keys.First, keys.Start = token, append(appendPrefix(nil, r.afterPartition), rowsEnd...)
		}
	}
	switch {
	case keys.First > keys.Last:
		return nil
	case r.usesIndex():
		return r.lookUp(keys)
	}
	return r.scanPartitions(keys)
}

// scanPartitions reads the whole partitions of a span.
func (r *reader) scanPartitions(keys kv.Span) error {
	r.begin(0, nil)
	for {
		seek, err := r.scanUntilSeek(keys)
		if err != nil {
			return err
		}
		if seek == nil {
			return r.finish()
		}
		keys.First, keys.Start = r.token, append(bytes.Clone(r.prefix), seek...)
	}
}

// scanUntilSeek returns nil at the end of the span, or the suffix in this partition to go on from.
func (r *reader) scanUntilSeek(keys kv.Span) (seek []byte, err error) {
	skipped := 0
	for pair, err := range r.from.Scan(r.ctx, keys) {
		if err != nil {
			return nil, err
		}
		key := pair.Key.Bytes
		if len(r.prefix) == 0 || pair.Key.Token != r.token || !bytes.HasPrefix(key, r.prefix) {
			if err := r.finish(); err != nil {
				return nil, err
			}
			r.begin(pair.Key.Token, key[:prefixLen(key)])
			skipped = 0
		}
		suffix := key[len(r.prefix):]
		if suffix[0] != rowKind || !r.passed && r.inSpans(suffix) {
			if err := r.take(suffix, pair.Value); err != nil {
				return nil, err
			}
			skipped = 0
			continue
		}
		r.q.Examined++
		if skipped++; skipped > skipsPerSeek {
			if next := r.spanFrom(suffix); !r.passed && next < len(r.spans) {
				return r.spans[next].start, nil
			}
			return rowsEnd, nil
		}
	}
	return nil, nil
}
