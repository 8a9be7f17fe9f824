//go:build compat && gms_pure_go

package browser

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/steledb/stele/internal/server"
)

// hostile would be an element, and run, if it were taken for markup. It also has each language's quotes.
const hostile = "<img src=x onerror=alert(1)>'\"`;\\--"

// wide cannot be broken over lines.
var wide = strings.Repeat("w", 47)

func sqlName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
func sqlText(text string) string { return fmt.Sprintf("CONVERT(x'%x' USING utf8mb4)", text) }

// stocked returns a server with hostile names and values in every model, a slow query and a missing index.
func stocked(t *testing.T) *server.Server {
	s := serve(t, server.Config{Dir: t.TempDir(), SlowQuery: 20 * time.Millisecond})
	send(t, "PUT", urlOf(s, "hbase-rest")+"events/schema", map[string]any{"ColumnSchema": []map[string]string{{"name": "d"}}})
	name, text := sqlName(hostile), sqlText(hostile)
	run(t, s, "mongo", fmt.Sprintf(`use shop; db.getCollection(%[1]s).insertOne({_id: Long("9007199254740993"), %[1]s: %[1]s, turned: "a\u202eb", nested: {%[1]s: [1.0]}})
		db.getCollection(%[1]s).createIndex({turned: 1}, {name: %[1]s}); db.createCollection("orders")`, quote(hostile)))
	run(t, s, "sql", `CREATE DATABASE shop; CREATE TABLE shop.`+wide+` (k VARCHAR(99) PRIMARY KEY, `+name+` BIGINT, b BLOB);
		INSERT INTO shop.`+wide+` VALUES (`+text+`, -9223372036854775807, x'00ff');
		INSERT INTO mongo_shop.orders (_doc) WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 1250) SELECT JSON_OBJECT('_id', n, 'customer', n) FROM r;
		INSERT INTO redis_0.hashes VALUES (`+text+`, 'field', `+text+`); INSERT INTO redis_0.sets VALUES (x'ff00', 'of a binary key');
		INSERT INTO hbase_default.events (row_key, family, qualifier, value) VALUES (`+text+`, 'd', 'q', 'cell');
		INSERT INTO riak_default.`+name+" (`key`, value) VALUES ("+text+", 'object'); INSERT INTO memcached.items (`key`, value) VALUES ('<b>', "+text+`)`)
	run(t, s, "mongo", fmt.Sprintf(`use shop; db.getCollection(%s).find({$where: "var end = Date.now() + 50; while (Date.now() < end) {}"})`, quote(hostile)))
	run(t, s, "mongo", "use shop\n"+strings.Repeat("db.orders.find({customer: 7})\n", 150))
	run(t, s, "redis", strings.Repeat("HGET "+fmt.Sprintf("%q", hostile)+" field\n", 200))
	return s
}

func browse(database, table, tab string) string {
	return "data?" + url.Values{"database": {database}, "table": {table}, "tab": {tab}}.Encode()
}

func edit(language, text string) string {
	return "query?" + url.Values{"language": {language}, "text": {text}}.Encode()
}

const darkness = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`

func TestEveryPage(t *testing.T) {
	s := stocked(t)
	b := open(t, s)
	for page, texts := range map[string][]string{
		"overview":                              {"Throughput", urlOf(s, "mongo"), "from the advisor"},
		browse("mongo_shop", hostile, "rows"):   {hostile, `Long("9007199254740993")`, `a\u202eb`},
		browse("mongo_shop", hostile, "schema"): {hostile, "{turned: 1}"},
		browse("mongo_shop", "orders", "usage"): {"Size of each document", "1,250"},
		browse("shop", wide, "rows"):            {hostile, "-9223372036854775807", "0x00ff"},
		browse("shop", wide, "schema"):          {hostile, "partition key", "CREATE TABLE shop." + wide},
		browse("redis_0", "keys", "rows"):       {hostile, "0xff00"},
		browse("hbase_default", "events", ""):   {hostile, "cell"},
		browse("riak_default", hostile, ""):     {hostile, "object"},
		browse("memcached", "items", ""):        {hostile, "<b>"},
		edit("sql", hostile+wide+wide):          {hostile},
		"advice":                                {"missing-index", "createIndex", "Hottest keys"},
		"slow":                                  {"mongo_shop." + hostile, "$where"},
		"cluster":                               {"single node", "This node"},
		"users":                                 {"Logins are off"},
		"backups":                               {"stele backup ./backup --host 127.0.0.1 --port http="},
	} {
		b.do(chromedp.EmulateViewport(1280, 900))
		b.preferScheme("light")
		b.visit(page)
		b.see("main .card, main .heading, main .banner", texts...)
		b.await("!(" + darkness + ")")
		b.preferScheme("dark")
		b.await(darkness)
		b.do(chromedp.EmulateViewport(360, 740))
		for what, expression := range map[string]string{
			"scrolls sideways":          "document.documentElement.scrollWidth > 360",
			"has made markup of a text": "document.querySelector('main img')",
			"has a control with no name": `[...document.querySelectorAll("a, button, input, select, textarea")].some((e) =>
				!(e.ariaLabel || e.labels?.[0]?.textContent || e.textContent))`,
			"shows an error": "document.querySelector('.notice.error')?.textContent",
		} {
			if found := b.eval("(" + expression + ") || ''"); found != "" {
				t.Errorf("%s %s: %s", page, what, found)
			}
		}
	}
	b.click("button", "Menu")
	b.click("nav a", "Overview")
	b.await("document.querySelectorAll('.plot canvas').length === 4 && !document.querySelector('.side nav').checkVisibility()")
	b.see(".legend", "Written")
	b.do(chromedp.EmulateViewport(1280, 900))
	b.click("button", "Switch between light and dark")
	b.visit("users")
	b.await("!(" + darkness + ")")
}

func TestByKeyboard(t *testing.T) {
	b := open(t, stocked(t))
	b.tabTo("nav a", "Data")
	b.press(kb.Enter)
	b.tabTo(".tree a", "orders")
	b.press(kb.Enter)
	b.see(".result", "Documents 1–100")
	b.tabTo("button", "Next page")
	b.press(kb.Enter)
	b.see(".result", "101–200")
	b.tabTo("button", "Open document 101")
	b.press(kb.ArrowDown + kb.Enter)
	b.see("dialog", "Document 102", "customer: 102")
	b.press(kb.Escape)
	b.await("!document.querySelector('dialog') && document.activeElement.textContent === '102'")
	b.tabTo(".filter input", "Filter")
	b.press("{customer: {$lt: 4}}" + kb.Enter)
	b.see(".result", "3 documents")

	b.tabTo(".tree a", "keys")
	b.press(kb.Enter)
	for key, value := range map[string]string{hostile: "field", "0xff00": "of a binary key"} {
		b.click(".grid td", key)
		b.tabTo("dialog a", "Show its value")
		b.press(kb.Enter)
		b.see(".result", "1 row", value)
		b.eval("history.back()")
		b.see(".result", "2 rows")
	}

	b.tabTo("nav a", "Advice")
	b.press(kb.Enter)
	b.tabTo(".finding:has(a[href*=orders]) a", "Open the fix")
	b.press(kb.Enter)
	b.await("document.activeElement.value?.includes('createIndex') && !document.querySelector('.result')")
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.see(".result", "Done.")
	b.visit("advice")
	b.await("!document.body.textContent.includes('missing-index')")
}

func TestEditor(t *testing.T) {
	b := open(t, stocked(t))
	for _, c := range []struct{ language, text, rows, plan string }{
		{"sql", "SELECT customer FROM mongo_shop.orders WHERE _id = 1234", "1234", "PRIMARY"},
		{"cql", "SELECT b FROM shop." + wide, "0x00ff", "the whole table is scanned"},
		{"mongo", "db.orders.find({customer: {$gt: 2}}).sort({customer: -1})", "1250", "COLLSCAN"},
		{"redis", `SMEMBERS "\xff\x00"`, "of a binary key", "0xff00"},
	} {
		b.visit(edit(c.language, ""))
		b.press(c.text)
		b.press(kb.Enter, chromedp.ModifierCtrl)
		b.see(".grid", c.rows)
		b.press(kb.Enter, chromedp.ModifierCtrl, chromedp.ModifierShift)
		b.see(".grid", c.plan)
		b.see(".recent", c.text)
	}
	b.visit(edit("sql", "SELECT * FROM shop."+sqlName(hostile)))
	b.click("button", "Run")
	b.see("[role=alert]", hostile)

	b.visit(edit("cql", "-- a comment"))
	b.click("button", "Run")
	b.see(".results", "only comments")

	b.visit(edit("redis", "BLPOP queue 0"))
	b.click("button", "Run")
	b.see("[role=alert]", "does not run BLPOP")
	b.tabTo("input[value=redis]", "")
	b.press(kb.ArrowLeft)
	b.await("document.querySelector('textarea').value.startsWith('db.orders')")

	b.visit(edit("sql", "SELECT SLEEP(1000)"))
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.tabTo("button", "Cancel")
	b.press(kb.Enter)
	b.see(".results", "Cancelled")
}

func TestUsersAndLoggingIn(t *testing.T) {
	b := open(t, stocked(t), "status of 400", "status of 401", "status of 403")
	const name = "<i>'\"&"
	b.visit("users")
	b.click("button", "Add a user")
	b.press("ada" + kb.Tab + "first" + kb.Enter)
	b.see(".users", "ada (you)", "admin:*")

	b.click("button", "Add a user")
	b.press(name + kb.Tab + "second" + kb.Tab + "look:shop")
	b.click("button[type=submit]", "Add")
	b.see("dialog [role=alert]", "is not a level")
	b.press("a", chromedp.ModifierCtrl)
	b.press("read:redis_0")
	b.click("button[type=submit]", "Add")
	b.see(".users li", name+"read:redis_0")
	b.click("button", "Grants of "+name)
	b.eval("document.querySelector('dialog textarea').value = 'read:mongo_shop.orders'")
	b.click("button", "Save")
	b.see(".users li", name+"read:mongo_shop.orders")
	b.click("button", "Password of "+name)
	b.press("third" + kb.Enter)
	b.see(".notice", "Changed the password")

	logIn := func(user, password string) {
		b.see("h1", "Log in")
		b.press(user + kb.Tab + password + kb.Enter)
	}
	b.click("button", "Log out")
	logIn(name, "second")
	b.see("[role=alert]", "password is wrong")
	b.do(chromedp.Reload())
	logIn(name, "third")
	b.see(".users", name+" (you)")
	b.click("button", "Password of "+name)
	b.press("fourth" + kb.Enter)
	b.see(".notice", "Changed the password")
	b.visit("data")
	if tables := b.eval("[...document.querySelectorAll('.tree a')].map((a) => a.textContent)"); tables != "orders" {
		t.Errorf("a reader of one collection sees %s", tables)
	}
	b.visit(edit("mongo", "db.orders.drop()"))
	b.click("button", "Run")
	b.see("[role=alert]", "not authorized")
	b.visit("backups")
	b.see("main", "Backups are for admins")

	b.eval("sessionStorage.setItem('stele.token', 'expired')")
	b.click("nav a", "Users")
	logIn("ada", "first")
	b.see(".users", "ada (you)")
	if kept := b.eval("JSON.stringify(sessionStorage)"); strings.Contains(kept, "orders.drop") {
		t.Errorf("the tab keeps another user's scripts: %s", kept)
	}
	b.click("button", "Remove "+name)
	b.click("button.danger", "Remove")
	b.see(".notice", "Removed "+name)
	b.click("button", "Remove ada")
	b.click("button.danger", "turn logins off")
	b.see("main", "Logins are off")
}

func TestRingAndBackups(t *testing.T) {
	first := serve(t, server.Config{Dir: t.TempDir(), Ring: true, Site: hostile})
	second := serve(t, server.Config{Ring: true, Join: []string{urlOf(first, "ring")}})
	b := open(t, first)
	b.do(chromedp.EmulateViewport(360, 740))
	for _, page := range []string{"overview", "data", browse("memcached", "items", "usage"), "advice", "slow", "cluster"} { // with no data
		b.visit(page)
	}
	b.see(".ring", "2 of 2 up", hostile, urlOf(second, "ring"))
	b.await("document.documentElement.scrollWidth <= 360")

	downloads := t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads,
	})
	check(t, err)
	b.visit("backups")
	b.click("button", "Download a backup")
	b.see(".badge", "sent")
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if saved, _ := filepath.Glob(filepath.Join(downloads, "stele-backup-*.tar")); len(saved) == 1 {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the browser saved no backup")
		}
	}
}
