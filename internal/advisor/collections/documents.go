package collections

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/usage"
)

const (
	// An array is reported from growingBytes if it is seen to grow, and from longBytes in any case.
	growingBytes, longBytes = 500_000, 4_000_000
	// To grow is to gain one part in growthShare over at least growthUpdates, within growthLasts.
	growthShare, growthUpdates, growthLasts = 10, 3, time.Hour
	// Any document is reported from half of the limit, and is critical from three quarters.
	hugeBytes, criticalBytes = bson.MaxDocBytes / 2, bson.MaxDocBytes / 4 * 3

	// A join is reported if this share of reads have it, until so many sampled reads in a row have not.
	joinedShare, joinLapse = 0.8, 20
)

func (c *collection) growingDocument(e advisor.Evidence, shapes []usage.Shape, size usage.Size) (_ advisor.Finding, found bool) {
	var updates, gained int64
	for _, s := range shapes {
		if growth, ok := s.Detail.(document.Growth); ok && growth.Key == string(size.Key) && e.Now.Sub(s.Last) < growthLasts {
			updates, gained = updates+s.Runs, gained+s.Returned
		}
	}
	b, _ := size.Detail.(bulk)
	grows := updates >= growthUpdates && gained*growthShare >= size.Bytes
	if size.Bytes < hugeBytes && b.array.bytes < longBytes && (b.array.bytes < growingBytes || !grows) {
		return advisor.Finding{}, false
	}
	f := advisor.Finding{Rule: "growing-document", Severity: advisor.CriticalIf(size.Bytes >= criticalBytes)}
	f.Evidence = fmt.Sprintf("The document %s takes %s, %s of the limit of 16 MiB.",
		c.Describe(size.Key, false), advisor.Bytes(size.Bytes), advisor.Percent(size.Bytes, bson.MaxDocBytes))
	switch {
	case b.array.bytes > b.blob.bytes:
		f.Evidence += fmt.Sprintf(" Its array %s has %s elements, of %s.",
			quote(b.array.path), advisor.Count(size.Items), advisor.Bytes(b.array.bytes))
		f.Fix = c.referenceFix(size.Key, b.array)
	case b.blob.bytes > size.Bytes/2:
		f.Evidence += fmt.Sprintf(" Its field %s takes %s.", quote(b.blob.path), advisor.Bytes(b.blob.bytes))
		f.Fix = fmt.Sprintf("// Store %s in GridFS, with the driver's GridFSBucket, and keep only the file's _id in the document.",
			quote(b.blob.path))
	default:
		f.Fix = "// Split it into several documents, each with a reference to the first."
	}
	if grows {
		f.Evidence += fmt.Sprintf(" It gained %s in its latest %s updates.", advisor.Bytes(gained), advisor.Count(updates))
	}
	return f, true
}

func (c *collection) referenceFix(key []byte, array part) string {
	const advice = "// Keep each element in a document of its own, with a reference to its parent."
	if !array.nameable || len(key) > usage.MaxKeyBytes {
		return advice
	}
	id, path := keyText(key), quote(array.path)
	name := c.newName("_" + strings.ReplaceAll(array.path, ".", "_"))
	return fmt.Sprintf(advice+` Once the application does so, move these.
// The last statement removes the array only if every element was copied.
%[1]s.createIndex({"parent": 1, "position": 1}, {"unique": true})
%[2]s.aggregate([{"$match": {"_id": %[3]s}}, {"$unwind": {"path": %[4]s, "includeArrayIndex": "_position"}}, `+
		`{"$project": {"_id": 0, "parent": "$_id", "position": "$_position", "element": %[4]s}}, `+
		`{"$merge": {"into": %[5]s, "on": ["parent", "position"]}}])
%[2]s.updateOne({"_id": %[3]s, %[6]s: {"$size": %[1]s.countDocuments({"parent": %[3]s})}}, {"$unset": {%[6]s: ""}})`,
		c.sibling(name), c.self(), id, quote("$"+array.path), quote(name), path)
}

// newName returns the collection's name with a suffix, cut to a length that any database has room for.
func (c *collection) newName(suffix string) string {
	const maxStem, maxSuffix = 140, 40
	stem := c.Namespace().Collection
	name := stem[:min(len(stem), maxStem)] + strings.ReplaceAll(suffix[:min(len(suffix), maxSuffix)], "$", "_")
	return strings.ToValidUTF8(name, "")
}

func (c *collection) frequentJoins(e advisor.Evidence) (findings []advisor.Finding) {
	reads, joins := c.Joins(e.Now)
	for _, join := range joins {
		from := document.Namespace{DB: c.Namespace().DB, Collection: join.From}
		if join.Reads < advisor.FrequentRuns || float64(join.Reads) < joinedShare*float64(reads) || join.Since >= joinLapse || !c.all.has(from) {
			continue
		}
		fix := fmt.Sprintf("// Embed what the reads need of %s in the field %s, and have the application keep it up to date.\n"+
			"// Keep the reference where that data is large, or changes often.", quote(join.From), quote(join.As))
		if top, _, _ := strings.Cut(join.As, "."); join.LocalField != "" && c.ShardKey() == nil && top != "_id" {
			fix += fmt.Sprintf("\n"+`%s.aggregate([{"$lookup": %s}, {"$project": {%s: 1}}, {"$merge": {"into": %s, "whenNotMatched": "discard"}}])`,
				c.self(), object(bson.D("from", join.From, "localField", join.LocalField, "foreignField", join.ForeignField, "as", join.As)),
				quote(top), quote(c.Namespace().Collection))
		}
		findings = append(findings, advisor.Finding{
			Rule: "embed-or-reference", Severity: advisor.Info, Fix: fix, Reveals: []auth.Name{c.Name, auth.Collection(from.DB, from.Collection)},
			Evidence: fmt.Sprintf("%s of about %s recent reads had a $lookup of %s.",
				advisor.Percent(join.Reads, reads), advisor.Count(reads), quote(join.From)),
		})
	}
	return findings
}

func (l *listing) has(ns document.Namespace) bool {
	return slices.ContainsFunc(l.collections, func(c *collection) bool { return c.Namespace() == ns })
}

func hotDocumentFix(id string, writes bool) string {
	if writes {
		return fmt.Sprintf(`// Writes of the document %s wait for one another. Widen its key, and spread them over 16 documents:
//   updateOne({_id: {of: ID, part: Math.floor(Math.random() * 16)}}, {$inc: {n: 1}}, {upsert: true})
// A reader gets all 16, and adds them up.`, id)
	}
	return fmt.Sprintf("// Keep the document %s in the application's memory, and refresh it each second or from a change stream.", id)
}
