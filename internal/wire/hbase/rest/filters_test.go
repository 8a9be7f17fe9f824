package rest

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
)

// The language is compared with HBase's, so it is the measure of the JSON.
func TestJSONFiltersMeanWhatTheLanguageDoes(t *testing.T) {
	c := newClient(t, storetest.Open(t))
	c.play(`PUT /t/schema json {"ColumnSchema":[{"name":"a"},{"name":"b"}]}`)
	for i := range 20 {
		c.play(fmt.Sprintf(`PUT /t/r%d/%c:q%d/%d raw "%d"`, i%4, 'a'+i%5/4, i%5, 1+i%3, i%7))
	}
	everything := c.play("GET /t/* json")
	const three = `"op":"LESS","comparator":{"type":"BinaryComparator","value":"«3»"}`
	const small = `{"type":"ValueFilter","op":"NOT_EQUAL","comparator":{"type":"SubstringComparator","value":"6"}}`
	for text, object := range map[string]string{
		"ColumnCountGetFilter(2)":                    `"limit":2`,
		"ColumnPaginationFilter(2, 1)":               `"limit":2,"offset":1`,
		"ColumnPrefixFilter('q1')":                   `"value":"«q1»"`,
		"ColumnRangeFilter('q1', false, 'q3', true)": `"minColumn":"«q1»","maxColumn":"«q3»","maxColumnInclusive":true`,
		"MultipleColumnPrefixFilter('q0', 'q4')":     `"prefixes":["«q0»","«q4»"]`,
		"DependentColumnFilter('a', 'q1', true)":     `"family":"«a»","qualifier":"«q1»","dropDependentColumn":true`,
		"FamilyFilter(>, 'binary:a')":                `"op":"GREATER","comparator":{"type":"BinaryComparator","value":"«a»"}`,
		"QualifierFilter(<=, 'binaryprefix:q1')":     `"op":"LESS_OR_EQUAL","comparator":{"type":"BinaryPrefixComparator","value":"«q1»"}`,
		"RowFilter(=, 'regexstring:[13]')":           `"op":"EQUAL","comparator":{"type":"BitComparator","op":"AND","value":"AAE="}`,
		"ValueFilter(<, 'binary:3')":                 three,
		"FirstKeyOnlyFilter()":                       `"limit":null`,
		"InclusiveStopFilter('r1')":                  `"value":"«r1»"`,
		"PrefixFilter('r2')":                         `"value":"«r2»"`,
		"TimestampsFilter(1, 3)":                     `"timestamps":[3,1]`,

		"SingleColumnValueExcludeFilter('a', 'q1', <, 'binary:3')": `"family":"«a»","qualifier":"«q1»",` + three,
		"SKIP ValueFilter(!=, 'substring:6')":                      `"type":"SkipFilter","filters":[` + small + `]`,
		"WHILE ValueFilter(!=, 'substring:6')":                     `"type":"WhileMatchFilter","filters":[` + small + `]`,
		"PrefixFilter('r1') OR ValueFilter(!=, 'substring:6')": `"type":"FilterList","op":"MUST_PASS_ONE","filters":[` + small +
			`,{"type":"PrefixFilter","value":"«r1»"},{"type":"RandomRowFilter","chance":0}]`,
	} {
		name, _, _ := strings.Cut(text, "(")
		opened := c.play(fmt.Sprintf(`POST /t/scanner xml <Scanner><filter>{"type":%q,%s}</filter></Scanner>`, name, object))
		got, want := c.play("GET /t/scanner/ID json"), c.play("GET /t/*?filter="+url.QueryEscape(text)+" json")
		if opened != "201" || got != want || want == everything {
			t.Errorf("%s: %s\n got %s\nwant %s", text, opened, got, want)
		}
	}
}
