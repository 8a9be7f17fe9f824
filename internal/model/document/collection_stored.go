package document

import (
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
)

type collectionCodec struct{}

func (collectionCodec) Encode(c *collection) []byte {
	var indexes []bson.Doc
	for _, ix := range c.indexes {
		indexes = append(indexes, bson.D(
			"spec", ix.Spec, "space", int64(ix.Space), "state", int32(ix.state), "multikey", ix.Multikey,
			"backfilled", bson.Binary(0, ix.backfilled), "readySince", bson.Timestamp(uint64(ix.readySince))))
	}
	var pausedBy, declared bson.Value
	if c.declared != "" {
		declared = bson.String(c.declared)
	}
	if c.isPaused() {
		pausedBy = bson.Of(c.pausedBy)
	}
	return bson.D(
		"uuid", c.uuid, "space", int64(c.space), "token", int64(c.token), "cappedSpace", int64(c.cappedSpace),
		"born", bson.Timestamp(uint64(c.born)), "options", c.options, "indexes", indexes, "sharding", c.sharding.encode(), "pausedBy", pausedBy,
		"fields", c.fields.Encode(), "declared", declared)
}

func (collectionCodec) Decode(name catalog.Name, stored []byte) (*collection, error) {
	d, err := bson.Validate(slices.Clone(stored))
	if err != nil {
		return nil, fmt.Errorf("the definition of %s.%s: %w", name.Database, name.Object, err)
	}
	c := &collection{
		ns:          Namespace{name.Database, name.Object},
		uuid:        d.Get("uuid"),
		space:       kv.Space(d.Get("space").Int()),
		token:       kv.Token(d.Get("token").Int()),
		cappedSpace: kv.Space(d.Get("cappedSpace").Int()),
		born:        kv.Time(d.Get("born").Timestamp()),
		options:     docOf(d.Get("options")),
		fields:      fields.Decode(docOf(d.Get("fields"))),
		idUsage:     newUsage(),
	}
	if declared := d.Get("declared"); !declared.IsMissing() {
		c.declared = declared.Text()
	}
	if c.sharding, err = decodeSharding(docOf(d.Get("sharding"))); err != nil {
		return nil, fmt.Errorf("the shard key of %s: %w", c.ns, err)
	}
	for _, pause := range docOf(d.Get("pausedBy")).All() {
		c.pausedBy = append(c.pausedBy, pause.Text())
	}
	for _, v := range docOf(d.Get("indexes")).All() {
		stored := v.Doc()
		var multikey []string
		for _, path := range stored.Get("multikey").Doc().All() {
			multikey = append(multikey, path.Text())
		}
		ix, err := index.New(stored.Get("spec").Doc(), kv.Space(stored.Get("space").Int()), multikey)
		if err != nil {
			return nil, fmt.Errorf("an index of %s: %w", c.ns, err)
		}
		_, backfilled := stored.Get("backfilled").Binary()
		c.indexes = append(c.indexes, indexDef{
			Index: ix, state: indexState(stored.Get("state").Int()), backfilled: backfilled,
			readySince: kv.Time(stored.Get("readySince").Timestamp()), usage: newUsage(),
		})
	}
	return c, c.derive()
}

func (collectionCodec) Spaces(c *collection) []kv.Space {
	spaces := []kv.Space{c.space, c.cappedSpace}
	for _, ix := range c.indexes {
		spaces = append(spaces, ix.Space)
	}
	return slices.DeleteFunc(spaces, func(s kv.Space) bool { return s == 0 })
}
