//go:build gms_pure_go

package sql

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/go-mysql-server/sql/variables"
	"github.com/sirupsen/logrus"
)

// Stele's own session variables.
const (
	varPushdown    = "stele_pushdown"
	varGiveWay     = "stele_give_way"
	varQueryMemory = "stele_query_memory"
	varIdleTimeout = "stele_idle_transaction_timeout"
)

const (
	// maxWarnings is how many warnings a statement keeps.
	maxWarnings = 1024
	// queryMemory is the default of varQueryMemory.
	queryMemory = 256 << 20
)

// setUpLibrary fixes what go-mysql-server shares across the process. No statement changes any of it.
var setUpLibrary = sync.OnceValue(func() *logrus.Entry {
	variables.InitStatusVariables()
	session := gms.GetMysqlScope(gms.SystemVariableScope_Both)
	number := func(name string, value, least, most int64) gms.SystemVariable {
		typ := types.NewSystemIntType(name, least, most, false)
		return &gms.MysqlSystemVariable{Name: name, Scope: session, Dynamic: true, Type: typ, Default: value}
	}
	on := func(name string) gms.SystemVariable {
		return &gms.MysqlSystemVariable{Name: name, Scope: session, Dynamic: true, Type: types.NewSystemBoolType(name), Default: int8(1)}
	}
	gms.SystemVariables.AddSystemVariables([]gms.SystemVariable{
		on(varPushdown), on(varGiveWay),
		number(varQueryMemory, queryMemory, 1<<10, math.MaxInt64),
		number(varIdleTimeout, 60_000, 1, 600_000),
	})
	if err := gms.SystemVariables.AssignValues(map[string]any{
		"version": Version, "version_comment": "Stele", "max_allowed_packet": MaxStatementBytes,
		"lc_time_names": "en_US", varRecursionDepth: 10_000,
		"secure_file_priv": os.DevNull + "/none", // a second guard, since what reaches files is refused
	}); err != nil {
		panic(err)
	}
	shareVariables()
	quiet := logrus.New()
	quiet.SetOutput(io.Discard)
	return logrus.NewEntry(quiet)
})

// state is the session as go-mysql-server sees it.
type state struct {
	*gms.BaseSession
	// statement is the one that is running.
	statement *statement
	trace     Trace
	warnMu    sync.Mutex
	// sizes has the memory of each of the user's variables, and variableBytes their sum.
	sizes         map[string]int
	variableBytes int
	// changed names the variables that it has set.
	changed map[string]bool
}

// Warn may be called by all the goroutines of a scan.
func (s *state) Warn(warning *gms.Warning) {
	s.warnMu.Lock()
	defer s.warnMu.Unlock()
	if st := s.statement; st != nil && st.spoiled == nil && (warning.Code == codeDivisionByZero || warning.Code == codeResultTooLarge) {
		st.spoiled = failf(uint16(warning.Code), "%s", warning.Message)
	}
	if s.WarningCount() < maxWarnings {
		s.BaseSession.Warn(warning)
	}
}

// spoiled returns the warning, if any, for which a write must fail.
func (s *state) spoiled() error {
	s.warnMu.Lock()
	defer s.warnMu.Unlock()
	if s.statement.spoiled == nil || !s.statement.strict || !strings.Contains(s.text("sql_mode"), "STRICT_") {
		return nil
	}
	return s.statement.spoiled
}

// SetUserVariable bounds what a session's variables hold together.
func (s *state) SetUserVariable(ctx *gms.Context, name string, value any, typ gms.Type) error {
	key, size := strings.ToLower(name), len(name)+rowBytes+sizeOf(value)
	total := s.variableBytes - s.sizes[key] + size
	if total > 2*MaxStatementBytes {
		return failf(codeOutOfMemory, "Out of memory: a session's variables may hold %d bytes", 2*MaxStatementBytes)
	}
	if s.sizes == nil {
		s.sizes = map[string]int{}
	}
	s.sizes[key], s.variableBytes = size, total
	return s.BaseSession.SetUserVariable(ctx, name, value, typ)
}

// SetSessionVariable refuses settings that would not be honoured.
func (s *state) SetSessionVariable(ctx *gms.Context, name string, value any) error {
	text, _ := value.(string)
	switch text = strings.ToLower(text); strings.ToLower(name) {
	case "character_set_client", "character_set_connection", "character_set_results":
		if text != "" && !strings.HasPrefix(text, "utf8") && text != "binary" {
			return unsupported("the character set %s for a connection", text)
		}
	case "transaction_isolation", "tx_isolation":
		const serializable = 3
		if level, _ := wholeNumber(value); text == "serializable" || level == serializable {
			return unsupported("the isolation level SERIALIZABLE")
		}
	case "sql_mode":
		// A client that believed this was in force would quote its strings unsafely.
		if strings.Contains(modeNames(ctx, value), "NO_BACKSLASH_ESCAPES") {
			return unsupported("the mode NO_BACKSLASH_ESCAPES")
		}
	case "timestamp", "insert_id", "last_insert_id", "identity", "div_precision_increment", "lc_time_names", "default_week_format",
		"sql_auto_is_null", "sql_generate_invisible_primary_key", "sql_require_primary_key":
		if variable, usual, ok := gms.SystemVariables.GetGlobal(name); ok {
			given, _, err := variable.GetType().Convert(ctx, value)
			if err != nil {
				given = value
			}
			if text := fmt.Sprint(given); !strings.EqualFold(text, fmt.Sprint(usual)) && text != fmt.Sprint(variable.GetDefault()) {
				return unsupported("changing %s", name)
			}
			return nil
		}
	case "auto_increment_increment", "auto_increment_offset":
		if n, ok := wholeNumber(value); ok && n != 1 {
			return unsupported("%s other than 1", name)
		}
	}
	return s.setOwn(ctx, name, value)
}

// modeNames spells out a value for sql_mode, which comes as text or as bits. The session refuses one that is neither.
func modeNames(ctx *gms.Context, value any) string {
	variable, _, _ := gms.SystemVariables.GetGlobal("sql_mode")
	modes := variable.GetType().(gms.SetType)
	converted, _, _ := modes.Convert(ctx, value)
	bits, _ := converted.(uint64)
	names, _ := modes.BitsToString(bits)
	return names
}

func (s *state) text(name string) string {
	value, _ := s.GetSessionVariable(nil, name)
	text, _ := value.(string)
	return text
}

func (s *state) number(name string) int64 {
	value, _ := s.GetSessionVariable(nil, name)
	n, _ := wholeNumber(value)
	return n
}

// checkScopes refuses to set a variable for more than the session.
func checkScopes(set *plan.Set) error {
	for _, e := range set.Exprs {
		if field, ok := e.(*expression.SetField); ok {
			variable, ok := field.LeftChild.(*expression.SystemVar)
			if !ok {
				continue
			}
			if scope, ok := variable.Scope.(*gms.MysqlScope); !ok || scope.Type != gms.SystemVariableScope_Session {
				return unsupported("SET GLOBAL and SET PERSIST")
			}
		}
	}
	return nil
}
