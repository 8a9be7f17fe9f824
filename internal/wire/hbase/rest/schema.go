package rest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
)

const (
	versionsSetting = "VERSIONS"
	ttlSetting      = "TTL"
	readOnlySetting = "READONLY"
	maxSettings     = 1000
)

// fixedSettings would change results, and are taken only at their defaults.
var fixedSettings = map[string]string{"MIN_VERSIONS": "0", "KEEP_DELETED_CELLS": "false", "NEW_VERSION_BEHAVIOR": "false", "ENCRYPTION": ""}

// settingName is what XML can have as an attribute's name. It leaves out "coprocessor$1".
var settingName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func settingsOf(attributes []attribute) (map[string]string, error) {
	if len(attributes) > maxSettings {
		return nil, badRequest("there are over %d attributes", maxSettings)
	}
	settings := map[string]string{}
	for _, a := range attributes {
		if only, isFixed := fixedSettings[a.Name]; isFixed && !strings.EqualFold(a.Value, only) || !settingName.MatchString(a.Name) || a.Name == "name" {
			return nil, fmt.Errorf("the attribute %.100s=%.100q is %w", a.Name, a.Value, hbase.ErrUnsupported)
		}
		settings[a.Name] = a.Value
	}
	return settings, nil
}

// takeNumber moves a setting out of the others.
func takeNumber(settings map[string]string, name string, otherwise int32) (int64, error) {
	text, found := settings[name]
	if delete(settings, name); !found || name == ttlSetting && text == "FOREVER" {
		return int64(otherwise), nil
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, badRequest("%s must be a whole number", name)
	}
	return n, nil
}

func (c *columnSchema) family() (f cell.Family, err error) {
	if f.Settings, err = settingsOf(c.Attributes); err != nil {
		return f, err
	} else if c.Compression != nil {
		f.Settings[hbase.Compression] = *c.Compression
	}
	versions, versionsErr := takeNumber(f.Settings, versionsSetting, valueOr(c.MaxVersions, 1))
	ttl, err := takeNumber(f.Settings, ttlSetting, valueOr(c.TTL, hbase.Forever))
	if ttl <= 0 && err == nil {
		err = badRequest("TTL must be positive")
	}
	f.Name, f.Versions, f.TTL = strings.TrimSuffix(c.Name, ":"), int(versions), ttl%hbase.Forever
	return f, cmp.Or(versionsErr, err)
}

func (s *tableSchema) schema() (schema cell.Schema, err error) {
	if schema.Settings, err = settingsOf(s.Attributes); err != nil {
		return schema, err
	}
	schema.ReadOnly = valueOr(s.ReadOnly, strings.EqualFold(schema.Settings[readOnlySetting], "true"))
	delete(schema.Settings, readOnlySetting)
	for _, c := range s.Columns[:min(len(s.Columns), cell.MaxFamilies+1)] { // one more is enough to be refused
		family, err := c.family()
		if err != nil {
			return schema, err
		}
		schema.Families = append(schema.Families, family)
	}
	return schema, nil
}

// attributesOf lets later settings override earlier ones.
func attributesOf(layers ...map[string]string) (attributes []attribute) {
	settings := map[string]string{}
	for _, layer := range layers {
		maps.Copy(settings, layer)
	}
	for _, p := range sortedProperties(settings) {
		attributes = append(attributes, attribute(p))
	}
	return attributes
}

func (r *request) getSchema() error {
	t, err := r.engine.Table(r.Context(), r.name)
	if err != nil {
		return err
	}
	own := map[string]string{"IS_META": "false"}
	if t.ReadOnly {
		own[readOnlySetting] = "true"
	}
	s := tableSchema{Name: t.Name, Attributes: attributesOf(t.Settings, own)}
	for _, f := range t.Families {
		ttl, versions := int32(cmp.Or(f.TTL, hbase.Forever)), int32(f.Versions)
		own := map[string]string{ttlSetting: fmt.Sprint(ttl), versionsSetting: fmt.Sprint(versions)}
		s.Columns = append(s.Columns, columnSchema{
			Name: f.Name, Attributes: attributesOf(hbase.FamilyDefaults, f.Settings, own), TTL: &ttl, MaxVersions: &versions,
		})
	}
	return r.send(s)
}

// putSchema creates a table. If it exists, PUT replaces its schema, and POST adds or replaces families.
func (r *request) putSchema() error {
	var model tableSchema
	if err := r.read(&model); err != nil {
		return err
	}
	given, err := model.schema()
	if err != nil {
		return err
	}
	err = r.engine.AlterTable(r.Context(), r.name, func(old cell.Schema) cell.Schema {
		if r.Method == http.MethodPut {
			return given
		}
		old.Families = append(slices.DeleteFunc(slices.Clone(old.Families), func(f cell.Family) bool {
			return slices.ContainsFunc(given.Families, func(g cell.Family) bool { return g.Name == f.Name })
		}), given.Families...)
		return old
	})
	isNew := errors.Is(err, cell.ErrNoTable)
	if isNew {
		err = r.engine.CreateTable(r.Context(), r.name, given)
	}
	if err == nil && (isNew || r.Method == http.MethodPut) {
		r.created("")
	}
	return err
}

func (r *request) deleteTable() error { return r.engine.DeleteTable(r.Context(), r.name, true) }

func (r *request) exists() error {
	_, err := r.engine.Table(r.Context(), r.name)
	return err
}
