package rest

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// property is a setting of a table, a family or a namespace.
type property struct {
	Name  string `xml:"key" pb:"1"`
	Value string `xml:"value" pb:"2"`
}

func sortedProperties(settings map[string]string) (properties []property) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		properties = append(properties, property{name, settings[name]})
	}
	return properties
}

func propertyMap(properties []property) map[string]string {
	settings := map[string]string{}
	for _, p := range properties {
		settings[p.Name] = p.Value
	}
	return settings
}

// attribute is a property that XML has as an attribute.
type attribute property

func (a attribute) MarshalXMLAttr(xml.Name) (xml.Attr, error) {
	return xml.Attr{Name: xml.Name{Local: a.Name}, Value: a.Value}, nil
}

func (a *attribute) UnmarshalXMLAttr(from xml.Attr) error {
	*a = attribute{from.Name.Local, from.Value}
	return nil
}

// In JSON, the attributes of a table or a family lie beside its name. Protobuf also has fields for a few.

type tableSchema struct {
	XMLName    xml.Name       `xml:"TableSchema"`
	Name       string         `xml:"name,attr" pb:"1"`
	Attributes []attribute    `xml:",any,attr" pb:"2"`
	Columns    []columnSchema `xml:"ColumnSchema" pb:"3"`
	ReadOnly   *bool          `xml:"-" pb:"5"`
}

type columnSchema struct {
	Name        string      `xml:"name,attr" pb:"1"`
	Attributes  []attribute `xml:",any,attr" pb:"2"`
	TTL         *int32      `xml:"-" pb:"3"`
	MaxVersions *int32      `xml:"-" pb:"4"`
	Compression *string     `xml:"-" pb:"5"`
}

const columnsMember = "ColumnSchema"

func jsonObject(name string, attributes []attribute) map[string]any {
	object := map[string]any{"name": name}
	for _, a := range attributes {
		object[a.Name] = a.Value
	}
	return object
}

func (s tableSchema) MarshalJSON() ([]byte, error) {
	object := jsonObject(s.Name, s.Attributes)
	object[columnsMember] = s.Columns
	return json.Marshal(object)
}

func (s columnSchema) MarshalJSON() ([]byte, error) {
	return json.Marshal(jsonObject(s.Name, s.Attributes))
}

// readObject takes values that are not strings as their text, and names with the @ of older clients.
func readObject(text []byte, name *string, attributes *[]attribute) (columns json.RawMessage, err error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(text, &object); err != nil {
		return nil, err
	}
	for member, raw := range object {
		var value string
		if member == columnsMember {
			continue
		} else if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		if member = strings.TrimPrefix(member, "@"); member == "name" {
			*name = value
		} else {
			*attributes = append(*attributes, attribute{member, value})
		}
	}
	return object[columnsMember], nil
}

func (s *tableSchema) UnmarshalJSON(text []byte) error {
	columns, err := readObject(text, &s.Name, &s.Attributes)
	if columns == nil {
		return err
	}
	return json.Unmarshal(columns, (*oneOrMany[columnSchema])(&s.Columns))
}

func (s *columnSchema) UnmarshalJSON(text []byte) error {
	_, err := readObject(text, &s.Name, &s.Attributes)
	return err
}

func describe(name string, attributes []attribute) string {
	text := fmt.Sprintf("{ NAME => '%s'", name)
	for _, a := range attributes {
		text += fmt.Sprintf(", %s => '%s'", a.Name, a.Value)
	}
	return text
}

func (s tableSchema) String() string {
	var columns []string
	for _, c := range s.Columns {
		columns = append(columns, describe(c.Name, c.Attributes)+" }")
	}
	return describe(s.Name, s.Attributes) + ", COLUMNS => [ " + strings.Join(columns, ", ") + " ] }"
}
