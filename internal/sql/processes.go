//go:build gms_pure_go

package sql

import (
	"context"
	"strconv"
	"time"

	gms "github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// maxShownBytes is how much of a statement SHOW PROCESSLIST gives.
const maxShownBytes = 4096

// show tells other sessions what this one is doing, and how to stop it.
func (s *Session) show(text string, cancel context.CancelCauseFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel, s.process.Command = cancel, gms.ProcessCommandSleep
	if cancel != nil {
		s.process.Command = gms.ProcessCommandQuery
	}
	s.process.Query, s.process.Database, s.process.StartedAt = text[:min(len(text), maxShownBytes)], s.Database(), time.Now()
}

func (s *Session) mayOversee(other *Session) error {
	if other.client.Caller == s.client.Caller {
		return nil
	}
	return s.allow("", "", Admin)
}

// processes lists the sessions of this node.
type processes struct {
	gms.EmptyProcessList
	viewer *Session
}

func (p processes) Processes() (list []gms.Process) {
	for _, s := range p.viewer.engine.allSessions() {
		if p.viewer.mayOversee(s) == nil {
			s.mu.Lock()
			list = append(list, s.process)
			s.mu.Unlock()
			list[len(list)-1].Query = withoutPassword(list[len(list)-1].Query)
		}
	}
	return list
}

func (s *Session) kill(tree *ast.Kill) error {
	name := ast.String(tree.ConnID)
	id, _ := strconv.ParseUint(name, 10, 32) // 0 is nobody's
	s.engine.mu.Lock()
	victim := s.engine.sessions[uint32(id)]
	s.engine.mu.Unlock()
	if victim == nil {
		return failf(codeUnknownThread, "Unknown thread id: %s", name)
	}
	if err := s.mayOversee(victim); err != nil {
		return err
	}
	victim.mu.Lock()
	defer victim.mu.Unlock()
	if victim.cancel != nil {
		victim.cancel(errInterrupted)
	}
	if tree.Connection {
		victim.client.Disconnect()
	}
	return nil
}
