package rest

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
)

func lines(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return strings.Join(names, "\n") + "\n"
}

type tableList struct {
	XMLName xml.Name    `xml:"TableList" json:"-"`
	Tables  []tableName `xml:"table" json:"table"`
	Names   []string    `xml:"-" json:"-" pb:"1"`
}

type tableName struct {
	Name string `xml:"name,attr" json:"name"`
}

func (l tableList) String() string { return lines(l.Names) }

func (r *request) sendTables(tables []*cell.Table, without string) error {
	list := tableList{Tables: []tableName{}}
	for _, t := range tables {
		name := strings.TrimPrefix(t.Name, without)
		list.Tables, list.Names = append(list.Tables, tableName{name}), append(list.Names, name)
	}
	return r.send(list)
}

func (r *request) listTables() error {
	tables, err := r.tables()
	if err != nil {
		return err
	}
	return r.sendTables(tables, "")
}

func (r *request) listNamespace() error {
	_, tables, err := r.engine.Namespace(r.Context(), r.name)
	if err != nil {
		return err
	}
	return r.sendTables(hbase.Readable(r.caller, tables), r.name+":")
}

type namespaceList struct {
	XMLName xml.Name `xml:"Namespaces" json:"-"`
	Names   []string `xml:"Namespace" json:"Namespace" pb:"1"`
}

func (l namespaceList) String() string { return lines(l.Names) }

func (r *request) listNamespaces() error {
	names, err := r.engine.Namespaces(r.Context())
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !r.caller.AllowsSome(auth.Read, hbase.NamespaceName(name).Database) })
	return r.send(namespaceList{Names: names})
}

type namespaceModel struct {
	XMLName    xml.Name   `xml:"NamespaceProperties" json:"-"`
	Properties properties `xml:"properties>entry" json:"properties" pb:"1"`
	name       string
}

// properties are an object in JSON.
type properties []property

func (p properties) MarshalJSON() ([]byte, error) { return json.Marshal(propertyMap(p)) }

func (p *properties) UnmarshalJSON(text []byte) error {
	var settings map[string]string
	err := json.Unmarshal(text, &settings)
	*p = sortedProperties(settings)
	return err
}

func (m namespaceModel) String() string {
	text := fmt.Sprintf("{NAME => '%s'", m.name)
	for _, p := range m.Properties {
		text += fmt.Sprintf(", %s => '%s'", p.Name, p.Value)
	}
	return text + "}"
}

func (r *request) getNamespace() error {
	settings, _, err := r.engine.Namespace(r.Context(), r.name)
	if err != nil {
		return err
	}
	return r.send(namespaceModel{Properties: sortedProperties(settings), name: r.name})
}

// putNamespace creates with POST and alters with PUT. The body may be left out.
func (r *request) putNamespace() error {
	var model namespaceModel
	body, format, err := r.readBody()
	if err == nil && len(body) > 0 {
		err = decode(format, body, &model)
	}
	if err != nil {
		return err
	} else if len(model.Properties) > maxSettings {
		return badRequest("there are over %d properties", maxSettings)
	}
	create := r.Method == http.MethodPost
	err = r.engine.PutNamespace(r.Context(), r.name, propertyMap(model.Properties), create)
	if errors.Is(err, cell.ErrNoNamespace) {
		return refusal(http.StatusForbidden, "Namespace '%s' does not exist. Use REST POST to create the namespace.", r.name)
	} else if err == nil && create {
		r.created("")
	}
	return err
}

func (r *request) deleteNamespace() error { return r.engine.DeleteNamespace(r.Context(), r.name) }
