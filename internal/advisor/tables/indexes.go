package tables

import (
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/table/schema"
)

// judgeIndexes leaves alone a unique index, which is a constraint too.
func (d design) judgeIndexes(e advisor.Evidence) (found []advisor.Finding) {
	for i, index := range d.Indexes {
		if index.Unique || index.State != schema.Readable {
			continue
		}
		severity, evidence, unread := e.Unread(uint64(index.Space))
		if wider := d.coverOf(i); wider != nil {
			found = append(found, d.unused(index, advisor.Warning, "is covered by "+wider.Name+", which starts with the same columns."))
		} else if unread && !d.isCover(index) {
			found = append(found, d.unused(index, severity, evidence))
		}
	}
	return found
}

// coverOf returns an index that makes the ith needless, or nil. Of two that are alike, the first stays.
func (d design) coverOf(i int) *schema.Index {
	for j, other := range d.Indexes {
		if j != i && other.State == schema.Readable && covers(other, d.Indexes[i]) && (other.Unique || j < i || !covers(d.Indexes[i], other)) {
			return other
		}
	}
	return nil
}

// isCover reports whether an index is to take over from another, and so must not be dropped along with it.
func (d design) isCover(index *schema.Index) bool {
	return slices.ContainsFunc(d.Indexes, func(other *schema.Index) bool { return other != index && !other.Unique && covers(index, other) })
}

func (d design) unused(index *schema.Index, severity advisor.Severity, evidence string) advisor.Finding {
	f := advisor.Finding{Rule: "unused-index", Severity: severity, Evidence: advisor.Printable("The index " + index.Name + " " + evidence)}
	if f.Fix = "DROP INDEX " + cql.in(d.Keyspace, index.Name) + ";"; index.Kind != schema.CQLIndex {
		f.Language, f.Fix = sqlLanguage, fmt.Sprintf("DROP INDEX %s ON %s;", sql(index.Name), sql.in(d.Keyspace, d.Name))
	}
	return f
}
