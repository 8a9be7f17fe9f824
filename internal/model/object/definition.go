package object

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
)

// Definition is the properties that were set on a bucket, or on a type if the bucket has no name. Of two, the one
// with the higher [Definition.Compare] wins.
type Definition struct {
	Bucket Bucket
	// Stamp is the time of the change, in microseconds since 1970.
	Stamp  int64
	Active bool
	// Settings is a JSON object.
	Settings []byte
}

// Compare orders the definitions of one name. A type that is active anywhere stays so.
func (d Definition) Compare(other Definition) int {
	return cmp.Or(cmp.Compare(ChoiceOf(d.Active), ChoiceOf(other.Active)), cmp.Compare(d.Stamp, other.Stamp), bytes.Compare(d.Settings, other.Settings))
}

// Props returns the properties of a type, active or not.
func (d Definition) Props() (*Props, error) {
	var settings map[string]any
	if err := json.Unmarshal(d.Settings, &settings); err != nil {
		return nil, err
	}
	return newProps(d.Bucket.Type, settings)
}

// Change alters a [Definition].
type Change struct {
	Bucket Bucket
	// Create starts a type afresh, unless it is active. Activate lets it be used, for good.
	Create, Activate bool
	// Reset forgets what was set on a bucket.
	Reset bool
	// Set holds values as JSON decodes them.
	Set map[string]any
}

const maxSettingsBytes = 64 << 10

// record is a catalog entry: a definition, or under spacesName the spaces of all objects.
type record struct {
	Objects  kv.Space       `json:"objects,omitempty"`
	Entries  kv.Space       `json:"entries,omitempty"`
	Stamp    int64          `json:"stamp,omitempty"`
	Active   bool           `json:"active,omitempty"`
	Settings map[string]any `json:"settings,omitempty"`

	cache atomic.Pointer[cachedProps]
}

// cachedProps holds while the type's record is the same.
type cachedProps struct {
	ofType *record
	props  *Props
}

var spacesName = catalog.Name{Database: "/"}

// catalogName escapes a bucket's parts, which may hold any bytes.
func (b Bucket) catalogName() catalog.Name {
	return catalog.Name{Database: url.PathEscape(b.Type), Object: url.PathEscape(b.Name)}
}

type codec struct{}

func (codec) Encode(r *record) []byte {
	encoded, _ := json.Marshal(r) // settings came from JSON
	return encoded
}

func (codec) Decode(name catalog.Name, stored []byte) (*record, error) {
	r, decoder := new(record), json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(r); err != nil {
		return nil, fmt.Errorf("the Riak definition %v is damaged, or was written by a newer Stele: %w", name, err)
	}
	return r, nil
}

func (codec) Spaces(r *record) []kv.Space {
	if r.Objects == 0 {
		return nil
	}
	return []kv.Space{r.Objects, r.Entries}
}

func (r *record) definition(bucket Bucket) Definition {
	settings := []byte("{}")
	if len(r.Settings) > 0 {
		settings, _ = json.Marshal(r.Settings) // they came from JSON
	}
	return Definition{bucket, r.Stamp, r.Active, settings}
}

// Props implements [Store].
func (e *Engine) Props(ctx context.Context, bucket Bucket) (*Props, error) {
	if err := e.node.AwaitLease(ctx); err != nil {
		return nil, err
	} else if bucket.Type == ReservedType && e.options.Replica {
		return reservedProps, nil
	}
	name, ofType := bucket.catalogName(), &e.defaultType
	if entry := e.catalog.Get(catalog.Name{Database: name.Database}); entry != nil && entry.Value.Active {
		ofType = entry.Value
	} else if bucket.Type != DefaultType {
		return nil, fmt.Errorf("%w: %q", ErrNoType, bucket.Type)
	}
	own := ofType
	if entry := e.catalog.Get(name); entry != nil {
		own = entry.Value
	}
	if cached := own.cache.Load(); cached != nil && cached.ofType == ofType {
		return cached.props, nil
	}
	props, err := newProps(bucket.Type, ofType.Settings, own.Settings)
	if err == nil {
		own.cache.Store(&cachedProps{ofType, props})
	}
	return props, err
}

// Definitions implements [Store].
func (e *Engine) Definitions() []Definition {
	var all []Definition
	for _, database := range e.catalog.Databases() {
		for _, entry := range e.catalog.List(database) {
			if entry.Name != spacesName {
				bucketType, _ := url.PathUnescape(database) // catalogName made them
				name, _ := url.PathUnescape(entry.Name.Object)
				all = append(all, entry.Value.definition(Bucket{bucketType, name}))
			}
		}
	}
	slices.SortFunc(all, func(a, b Definition) int {
		return cmp.Or(cmp.Compare(a.Bucket.Type, b.Bucket.Type), cmp.Compare(a.Bucket.Name, b.Bucket.Name))
	})
	return all
}

// Define implements [Store].
func (e *Engine) Define(ctx context.Context, c Change) (made Definition, err error) {
	if err := cmp.Or(checkName("bucket type", c.Bucket.Type), checkName("bucket", cmp.Or(c.Bucket.Name, "-"))); err != nil {
		return made, err
	}
	name := c.Bucket.catalogName()
	_, err = e.catalog.Change(ctx, func(edit *catalog.Edit[*record]) error {
		ofType, _ := edit.Get(catalog.Name{Database: name.Database})
		old, _ := edit.Get(name)
		next, err := c.apply(ofType, cmp.Or(old, new(record)))
		if err != nil {
			return err
		}
		next.Stamp = max(next.Stamp+1, e.options.Now().UnixMicro())
		if made = next.definition(c.Bucket); len(made.Settings) > maxSettingsBytes {
			return invalid("the properties take more than %d bytes", maxSettingsBytes)
		}
		edit.Put(name, next)
		return nil
	})
	return made, cmp.Or(err, e.store.Sync(ctx))
}

func (c Change) apply(ofType, old *record) (*record, error) {
	isType, isDefault := c.Bucket.Name == "", c.Bucket.Type == DefaultType
	active := isDefault || ofType != nil && ofType.Active
	switch {
	case !isType && (c.Create || c.Activate) || isType && c.Reset:
		return nil, invalid("only a type is created or activated, and only a bucket is reset")
	case c.Create && active:
		return nil, invalid("the bucket type %q is already active", c.Bucket.Type)
	case !active && !c.Create && (!isType || ofType == nil):
		return nil, fmt.Errorf("%w: %q", ErrNoType, c.Bucket.Type)
	}
	next := &record{Stamp: old.Stamp, Active: isType && (active || c.Activate), Settings: map[string]any{}}
	if !c.Create && !c.Reset {
		maps.Copy(next.Settings, old.Settings)
	}
	var inherited map[string]any
	if !isType && ofType != nil {
		inherited = ofType.Settings
	}
	for name, value := range c.Set {
		// A client may send back what it read, with the properties that only describe.
		if name != "name" && name != "active" && name != "claimant" {
			next.Settings[name] = value
		}
	}
	after, err := newProps(c.Bucket.Type, inherited, next.Settings)
	if err != nil || !active || c.Reset {
		return next, err
	}
	before, _ := newProps(c.Bucket.Type, inherited, old.Settings)
	if !reflect.DeepEqual(before.All["datatype"], after.All["datatype"]) || before.WriteOnce != after.WriteOnce {
		return nil, invalid("datatype and write_once are set when a type is created, and cannot change")
	} else if before.Datatype == HLL && after.HLLPrecision > before.HLLPrecision {
		return nil, invalid("hll_precision can only be lowered")
	}
	return next, nil
}

// Adopt takes those of another node's definitions that win over this one's. It is not synced.
func (e *Engine) Adopt(ctx context.Context, definitions ...Definition) error {
	_, err := e.catalog.Change(ctx, func(edit *catalog.Edit[*record]) error {
		for _, d := range definitions {
			if old, found := edit.Get(d.Bucket.catalogName()); found && old.definition(d.Bucket).Compare(d) >= 0 {
				continue
			}
			next := &record{Stamp: d.Stamp, Active: d.Active}
			if err := json.Unmarshal(d.Settings, &next.Settings); err != nil {
				return fmt.Errorf("the properties of %v: %w", d.Bucket, err)
			}
			edit.Put(d.Bucket.catalogName(), next)
		}
		return nil
	})
	return err
}
