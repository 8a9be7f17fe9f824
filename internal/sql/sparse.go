//go:build gms_pure_go

package sql

import (
	"maps"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
)

// go-mysql-server gives each session a copy of every variable, which takes some 70 KB. Here a session holds
// only those that it has set, and reads the rest from defaults, since no statement changes those.

// defaults is a session that has every variable, and is never changed.
var defaults *gms.BaseSession

func shareVariables() {
	defaults = gms.NewBaseSession()
	all, own := gms.SystemVariables.NewSessionMap(), map[string]gms.SystemVarValue{}
	for _, name := range []string{"character_set_connection", "character_set_results", "collation_connection"} {
		own[name] = all[name] // a session reads these without asking
	}
	gms.SystemVariables, gms.StatusVariables = sparseSystem{gms.SystemVariables, own}, sparseStatus{gms.StatusVariables}
}

type sparseSystem struct {
	gms.SystemVariableRegistry
	own map[string]gms.SystemVarValue
}

func (r sparseSystem) NewSessionMap() map[string]gms.SystemVarValue { return maps.Clone(r.own) }

// sparseStatus leaves a session no counters. Only the library's own server would count.
type sparseStatus struct{ gms.StatusVariableRegistry }

func (sparseStatus) NewSessionMap() map[string]gms.StatusVarValue { return nil }

// GetSessionVariable implements [gms.Session].
func (s *state) GetSessionVariable(ctx *gms.Context, name string) (any, error) {
	if s.changed[strings.ToLower(name)] {
		return s.BaseSession.GetSessionVariable(ctx, name)
	}
	return defaults.GetSessionVariable(ctx, name)
}

// GetSessionVariableDefault implements [gms.Session].
func (s *state) GetSessionVariableDefault(ctx *gms.Context, name string) (any, error) {
	return defaults.GetSessionVariableDefault(ctx, name)
}

// GetAllSessionVariables implements [gms.Session].
func (s *state) GetAllSessionVariables() map[string]any {
	all := defaults.GetAllSessionVariables()
	maps.Copy(all, s.BaseSession.GetAllSessionVariables())
	return all
}

// GetStatusVariable implements [gms.Session].
func (s *state) GetStatusVariable(ctx *gms.Context, name string) (any, error) {
	return defaults.GetStatusVariable(ctx, name)
}

// GetAllStatusVariables implements [gms.Session].
func (s *state) GetAllStatusVariables(ctx *gms.Context) map[string]gms.StatusVarValue {
	return defaults.GetAllStatusVariables(ctx)
}

func (s *state) setOwn(ctx *gms.Context, name string, value any) error {
	name = strings.ToLower(name)
	if variable, _, known := gms.SystemVariables.GetGlobal(name); known && variable.IsReadOnly() {
		return gms.ErrSystemVariableReadOnly.New(name)
	}
	if err := s.BaseSession.SetSessionVariable(ctx, name, value); err != nil {
		return err
	}
	if s.changed == nil {
		s.changed = map[string]bool{}
	}
	s.changed[name] = true
	return nil
}
