//go:build gms_pure_go

package sql

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/sql/source"
)

func TestNoFunctionMakesAValuePastThePacketSize(t *testing.T) {
	u := newUser(t)
	u.do("SET @m = REPEAT('a', 1000000)", "CREATE TABLE t (s LONGTEXT)")
	for _, call := range []string{
		"REPLACE(@m, 'a', @m)", "CONCAT(@m" + strings.Repeat(", @m", 200) + ")", "CONCAT_WS(@m" + strings.Repeat(", 1", 200) + ")",
		"EXPORT_SET(1, @m, @m, @m)", "JSON_ARRAY(@m" + strings.Repeat(", @m", 200) + ")", "UNCOMPRESS(x'ffffff3f789c')",
		"REGEXP_REPLACE(@m, '^.*', REPEAT('$0', 1000))", "SPACE(1e10)", "LPAD('', 1e10, 'a')",
	} {
		if got := u.do("SELECT " + call + " IS NULL"); got[0] != "1" || !strings.Contains(u.do("SHOW WARNINGS")[0], "1301") {
			t.Errorf("%.40s gave a value, or no warning", call)
		}
	}
	u.fails("INSERT INTO t VALUES (REPLACE(@m, 'a', @m))", codeResultTooLarge)
	u.do("SET stele_query_memory = 10000000")
	u.fails("SELECT 1"+strings.Repeat(", LENGTH(CONCAT(@m, RAND()))", 20), codeOutOfMemory)
	u.fails("SELECT 1"+strings.Repeat(", @m", 100), codeOutOfMemory)
	u.fails("WITH RECURSIVE c (j) AS (SELECT JSON_ARRAY(@m) UNION ALL SELECT JSON_ARRAY(j, j) FROM c) SELECT COUNT(*) FROM c", codeOutOfMemory)
	for _, call := range []string{"GROUP_CONCAT(UPPER(@m))", "JSON_ARRAYAGG(UPPER(@m))", "JSON_OBJECTAGG(n, UPPER(@m))"} {
		u.fails("WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 20) SELECT "+call+" FROM c", codeOutOfMemory)
	}
	var err error
	for i := 0; err == nil && i < 200; i++ {
		_, _, err = u.try(fmt.Sprintf("SET @v%d = @m", i))
	}
	if codeOf(err) != codeOutOfMemory {
		t.Errorf("200 MB of variables gave %v", err)
	}
}

func TestStatementsShareTheirMemory(t *testing.T) {
	u := connect(t, newEngine(t, storetest.Open(t), Options{SharedBytes: 4 << 20}))
	u.do("SET stele_query_memory = 3000000")
	const large = "SELECT LENGTH(REPEAT('a', 2000000))"
	other := connect(t, u.engine).newStatement(&parsed{}, nil)
	must(t, other.charge(3<<20, "a test"))
	u.fails(large, codeOutOfMemory)
	must(t, other.charge(2<<20, "a test"))
	u.want("SELECT 1 INTERSECT SELECT 1", "1")
	other.close()
	u.want(large, "2000000")
}

func TestPlansThatDoubleAreRefused(t *testing.T) {
	u := newCounter(t, newEngine(t, storetest.Open(t), Options{}))
	chain := func(length int) string {
		text := "WITH c0 AS (SELECT 1 x)"
		for i := range length {
			text += fmt.Sprintf(", c%d AS (SELECT a.x FROM c%d a, c%[2]d b)", i+1, i)
		}
		return text + fmt.Sprintf(" SELECT * FROM c%d", length)
	}
	u.want(chain(4), "1")
	u.fails(chain(100), codeTooDeep)
	for _, test := range []string{" BETWEEN 0 AND 1)", " IN (1, 'a', 2e0))"} {
		u.fails("SELECT 1 FROM t WHERE "+strings.Repeat("(", 70)+"n"+strings.Repeat(test, 70), codeTooDeep)
	}
	u.fails("SELECT "+strings.Repeat("(", 300_000)+"1"+strings.Repeat(")", 300_000), codeSyntax)
}

func TestADumpReadsOneSnapshot(t *testing.T) {
	u := newCounter(t, newEngine(t, storetest.Open(t), Options{}))
	u.do("LOCK TABLES `t` READ /*!32311 LOCAL */")
	u.settleSnapshot()
	connect(t, u.engine).do("DELETE FROM t")
	u.want("SELECT COUNT(*) FROM t", "2")
	u.fails("DELETE FROM t", codeReadOnly)
	u.do("UNLOCK TABLES")
	u.want("SELECT COUNT(*) FROM t", "0")
	u.fails("LOCK TABLES t WRITE", codeUnsupported)
	u.do("SET unique_checks = 0, foreign_key_checks = 0", "LOCK TABLES t WRITE", "INSERT INTO t VALUES (1, 1)", "UNLOCK TABLES")
	for _, name := range u.do("SHOW TABLES FROM information_schema") {
		u.do("SELECT * FROM information_schema." + quote(name))
	}
}

// describer counts the tables that are looked up.
type describer struct {
	source.Source
	count *int
}

func (d describer) Table(ctx context.Context, database, name string) (source.Table, error) {
	*d.count++
	return d.Source.Table(ctx, database, name)
}

func TestInformationSchemaDescribesWhatIsAsked(t *testing.T) {
	u, count := newUser(t), 0
	for i := range 5 {
		u.do(fmt.Sprintf("CREATE TABLE t%d (a INT PRIMARY KEY, b INT)", i))
	}
	u.engine.sources = []source.Source{describer{u.engine.owner("db"), &count}}
	u.do("SET @t = 't3'", "PREPARE p FROM 'SELECT column_name FROM information_schema.columns WHERE table_schema = ''db'' AND table_name = ?'")
	if u.want("EXECUTE p USING @t", "a", "b"); count > 6 { // PREPARE has no name to go by
		t.Errorf("%d tables were described", count)
	}
	u.want("SELECT COUNT(*) FROM information_schema.columns WHERE table_name = 't1' OR table_name = 't2'", "4")
	u.want("SELECT (SELECT COUNT(*) FROM t2) FROM information_schema.tables WHERE table_name = 't1'", "0")
	u.want("SELECT (SELECT COUNT(*) FROM information_schema.columns c WHERE c.table_name = t.table_name) "+
		"FROM information_schema.tables t WHERE table_schema = 'db' AND table_name < 't2'", "2", "2")
}
