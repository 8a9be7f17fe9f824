// Package rows describes the columns of a table or a file, and writes rows as CSV, TSV, JSON, JSON Lines or Parquet.
//   - A row is its values as SQL prints them, with nil for NULL.
//   - Writers stream: their memory does not grow with the rows.
//   - What a writer marks in a CSV file, so that it is neither run as a formula nor read as another kind,
//     is defined here together with its reverse.
package rows

import (
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is what a column holds.
type Kind uint8

// The kinds. Unknown is that of a column in which no value has been seen.
const (
	Unknown Kind = iota
	Text
	Bytes
	Bool
	Int
	Float
	Decimal
	Date
	DateTime
	// JSON is any value, as Extended JSON.
	JSON
	// ObjectID is 24 hexadecimal digits.
	ObjectID
)

var kindNames = [...]string{"unknown", "text", "bytes", "bool", "int", "float", "decimal", "date", "datetime", "json", "objectid"}

func (k Kind) String() string { return kindNames[k] }

// Column describes a column.
type Column struct {
	Name string
	Kind Kind
	// Whole and Scale are the most digits before and after the point. Scale applies to seconds too.
	Whole, Scale int
	// InKey is for a column of a table's primary key, and Generated for one that the table works out.
	InKey, Generated bool
}

var columnSetting = regexp.MustCompile(`^([^=]+)=\s*(\w+)(?:\((\d\d?),\s*(\d\d?)\))?(?:,|$)`)

// ParseColumns reads a list such as zip=text,price=decimal(10,2).
func ParseColumns(text string) (columns []Column, err error) {
	for text != "" {
		parts := columnSetting.FindStringSubmatch(text)
		if parts == nil {
			return nil, errors.New("write NAME=TYPE, such as zip=text or price=decimal(10,2)")
		}
		c := Column{Name: strings.TrimSpace(parts[1])}
		if c.Kind, err = parseKind(parts[2]); err != nil {
			return nil, err
		}
		precision, _ := strconv.Atoi(parts[3])
		c.Scale, _ = strconv.Atoi(parts[4])
		c.Whole = precision - c.Scale
		columns, text = append(columns, c), text[len(parts[0]):]
	}
	return columns, nil
}

// parseKind reads the name of a kind, or one that SQL has for it.
func parseKind(name string) (Kind, error) {
	name = strings.ToLower(name)
	aliases := map[string]Kind{"string": Text, "integer": Int, "bigint": Int, "double": Float, "boolean": Bool, "timestamp": DateTime}
	if kind := Kind(max(slices.Index(kindNames[:], name), 0)) + aliases[name]; kind != Unknown {
		return kind, nil
	}
	return Unknown, fmt.Errorf("%q is not a type: choose from %s", name, strings.Join(kindNames[1:], ", "))
}

// Find returns the place of the column that has a name, or else has it in another letter case or with underscores
// for its spaces, or as [ColumnName] gives it, or else -1.
func Find(columns []Column, name string) int {
	if at := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name }); at >= 0 {
		return at
	}
	if at := slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) }); at >= 0 {
		return at
	}
	joined, cut := strings.ReplaceAll(name, " ", "_"), ColumnName(name)
	return slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, joined) || strings.EqualFold(c.Name, cut) })
}

// maxNameBytes is the longest name that SQL gives a column.
const maxNameBytes = 64

// ColumnName returns the name that a table gives a field. One that is empty or too long ends in a checksum, which
// keeps it apart from others that start alike.
func ColumnName(field string) string {
	if field != "" && len(field) <= maxNameBytes {
		return field
	}
	sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(strings.ToLower(field))))
	return strings.ToValidUTF8(field[:min(len(field), maxNameBytes-len(sum))], "") + sum
}

// KindOfSQL returns the kind of an SQL type, which is named in capitals and with no size.
func KindOfSQL(name string) Kind {
	switch {
	case strings.HasSuffix(name, "INT") && !strings.HasSuffix(name, "POINT") || name == "YEAR":
		return Int
	case name == "FLOAT" || name == "DOUBLE":
		return Float
	case name == "DECIMAL":
		return Decimal
	case name == "DATE":
		return Date
	case name == "DATETIME" || name == "TIMESTAMP":
		return DateTime
	case name == "JSON":
		return JSON
	case strings.HasSuffix(name, "BLOB") || strings.HasSuffix(name, "BINARY") || name == "BIT" || name == "GEOMETRY":
		return Bytes
	}
	return Text
}

// Columns describes the result of a query.
func Columns(result *sql.Rows) ([]Column, error) {
	types, err := result.ColumnTypes()
	if err != nil {
		return nil, err
	}
	columns := make([]Column, len(types))
	for i, t := range types {
		c := Column{Name: t.Name(), Kind: KindOfSQL(t.DatabaseTypeName())}
		switch precision, scale, _ := t.DecimalSize(); {
		case t.DatabaseTypeName() == "UNSIGNED BIGINT":
			c.Kind, c.Whole = Decimal, 20
		case c.Kind == Decimal:
			// The driver works the precision out from a width, and can be one short.
			c.Whole, c.Scale = int(precision-scale)+1, int(scale)
		}
		columns[i] = c
	}
	return columns, nil
}

// Copy writes the rest of a result, and returns how many rows that was. It does not close the writer.
func Copy(w Writer, result *sql.Rows) (n int64, err error) {
	names, err := result.Columns()
	if err != nil {
		return 0, err
	}
	row, targets := make([][]byte, len(names)), make([]any, len(names))
	for i := range row {
		targets[i] = (*sql.RawBytes)(&row[i])
	}
	for ; result.Next(); n++ {
		if err := result.Scan(targets...); err != nil {
			return n, err
		}
		if err := w.Write(row); err != nil {
			return n, err
		}
	}
	return n, result.Err()
}
