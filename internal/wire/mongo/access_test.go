package mongo

import (
	"crypto/md5"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xdg-go/scram"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/model/document/bson"
)

// startGuarded returns a node with the collections test.c and test.secret, and a client that is its admin.
func startGuarded(t *testing.T) (*node, *client) {
	users := authtest.Open(t)
	authtest.Add(t, users, "root", "admin:*")
	n := startOn(t, newDisk(t), Config{Users: users})
	root := n.as("root")
	root.run(`{"insert": "c", "documents": [{"_id": 1}, {"_id": 2}, {"_id": 3}]}`)
	root.run(`{"insert": "secret", "documents": [{"_id": 1, "pin": 1234}]}`)
	return n, root
}

// logIn returns the last reply of a conversation.
func (c *client) logIn(mechanism auth.Mechanism, name, password string, speculate bool) bson.Doc {
	c.t.Helper()
	hash := scram.SHA256
	if mechanism == auth.SHA1 {
		hash, password = scram.SHA1, fmt.Sprintf("%x", md5.Sum([]byte(name+":mongo:"+password)))
	}
	user, err := hash.NewClient(name, password, "")
	must(c.t, err)
	talk := user.NewConversation()
	step := func(reply bson.Doc) bson.Value {
		answer, err := talk.Step(payloadOf(reply))
		must(c.t, err)
		return bson.Binary(0, []byte(answer))
	}
	reply := bson.D("saslStart", 1, "mechanism", string(mechanism), "payload", step(nil), "options", bson.D("skipEmptyExchange", speculate))
	if speculate {
		reply = c.send(bson.D("hello", 1, "speculativeAuthenticate", reply)).Get("speculativeAuthenticate").Doc()
	} else {
		reply = c.send(reply)
	}
	for reply.Get("code").IsMissing() && !reply.Get("done").Truthy() {
		reply = c.send(bson.D("saslContinue", 1, "conversationId", reply.Get("conversationId"), "payload", step(reply)))
	}
	if reply.Get("done").Truthy() && !talk.Done() {
		step(reply) // which checks the server's proof
	}
	return reply
}

// as adds a user if it is given grants, and logs in.
func (n *node) as(name string, grants ...string) *client {
	n.t.Helper()
	if grants != nil {
		authtest.Add(n.t, n.config.Users, name, grants...)
	}
	c := n.connect()
	if reply := c.logIn(auth.SHA256, name, authtest.Password(name), true); !succeeded(reply) {
		n.t.Fatal(reply)
	}
	return c
}

const refusedReply = `{"ok": 0, "code": 13}`

func TestEveryCommandWithNoLoginAndAsAReader(t *testing.T) {
	const anyone, reader, others = 0, 1, 2
	const onAdmin = `, "$db": "admin"`
	cases := map[string]struct {
		who  int
		rest string // what follows the name
	}{
		"hello": {anyone, `1`}, "isMaster": {anyone, `1`}, "ping": {anyone, `1`}, "buildInfo": {anyone, `1`}, "isdbgrid": {anyone, `1`},
		"connectionStatus": {anyone, `1`}, "listCommands": {anyone, `1`}, "logout": {anyone, `1`},
		"saslStart": {anyone, `1`}, "saslContinue": {anyone, `1, "conversationId": 1`},

		"find": {reader, `"c"`}, "count": {reader, `"c"`}, "distinct": {reader, `"c", "key": "a"`}, "explain": {reader, `{"find": "c"}`},
		"aggregate": {reader, `"c", "pipeline": [], "cursor": {}`}, "getMore": {reader, `{"$numberLong": "1"}, "collection": "c"`},
		"killCursors": {reader, `"c", "cursors": []`}, "listCollections": {reader, `1`}, "listDatabases": {reader, `1` + onAdmin},
		"listIndexes": {reader, `"c"`}, "collStats": {reader, `"c"`}, "dbStats": {reader, `1`}, "dataSize": {reader, `"test.c"`},
		"commitTransaction": {reader, `1` + onAdmin}, "abortTransaction": {reader, `1` + onAdmin}, "startSession": {reader, `1`},
		"refreshSessions": {reader, `[]`}, "endSessions": {reader, `[]`}, "usersInfo": {reader, `"reader"`},
		"currentOp": {reader, `1` + onAdmin}, "killOp": {reader, `1, "op": 1` + onAdmin}, "getLog": {reader, `"*"` + onAdmin},
		"getParameter": {reader, `"*"` + onAdmin}, "getCmdLineOpts": {reader, `1` + onAdmin}, "getDefaultRWConcern": {reader, `1` + onAdmin},
		"replSetGetStatus": {reader, `1` + onAdmin}, "replSetGetConfig": {reader, `1` + onAdmin}, "listShards": {reader, `1` + onAdmin},
		"whatsmyuri": {reader, `1`}, "balancerStatus": {reader, `1` + onAdmin},

		"insert": {others, `"c", "documents": [{}]`}, "update": {others, `"c", "updates": [{"q": {}, "u": {"a": 1}}]`},
		"delete": {others, `"c", "deletes": [{"q": {}, "limit": 0}]`}, "findAndModify": {others, `"c", "remove": true`},
		"bulkWrite": {others, `1, "ops": [{"insert": 0, "document": {}}], "nsInfo": [{"ns": "test.c"}]` + onAdmin},
		"create":    {others, `"new"`}, "collMod": {others, `"c"`}, "drop": {others, `"c"`}, "dropDatabase": {others, `1`},
		"renameCollection": {others, `"test.c", "to": "test.d"` + onAdmin}, "dropIndexes": {others, `"c", "index": "*"`},
		"createIndexes": {others, `"c", "indexes": [{"key": {"a": 1}, "name": "a"}]`}, "planCacheClear": {others, `"c"`},
		"enableSharding": {others, `"test"` + onAdmin}, "shardCollection": {others, `"test.c", "key": {"_id": 1}` + onAdmin},
		"validate": {others, `"c"`}, "killSessions": {others, `[]`}, "killAllSessions": {others, `[]`}, "killAllSessionsByPattern": {others, `[]`},
		"hostInfo": {others, `1`}, "serverStatus": {others, `1`}, "fsync": {others, `1` + onAdmin}, "replSetInitiate": {others, `1` + onAdmin},
		"createUser": {others, `"u", "pwd": "p", "roles": []`}, "updateUser": {others, `"root", "pwd": "p"`}, "dropUser": {others, `"reader"`},
		"grantRolesToUser": {others, `"reader", "roles": ["dbOwner"]`}, "revokeRolesFromUser": {others, `"reader", "roles": ["read"]`},
	}
	n, root := startGuarded(t)
	stranger, member := n.connect(), n.as("reader", "read:mongo_test")
	for _, c := range commandTable() {
		test, listed := cases[c.name]
		if c.run == nil {
			stranger.expect(refusedReply, `{%q: 1}`, c.name)
			member.expect(`{"code": 115}`, `{%q: 1}`, c.name)
			continue
		} else if _, ruled := accessOf(&c); !ruled || !listed {
			t.Errorf("%s needs a row in accessTable, and a case here", c.name)
			continue
		}
		for who, client := range []*client{anyone: stranger, reader: member} {
			reply := client.send(parse(`{%q: %s}`, c.name, test.rest))
			if refused := reply.Get("code").AsInt() == 13; refused != (test.who > who) {
				t.Errorf("%s by caller %d: %s", c.name, who, reply)
			}
		}
		if c.name == "logout" {
			member.expect(refusedReply, `{"find": "c"}`)
			member = n.as("reader")
		}
	}
	root.expect(`{"cursor": {"firstBatch": [{"_id": 1, "a": "absent"}, {"_id": 2}, {"_id": 3}]}}`, `{"find": "c"}`)
}

func TestPipelinesReachOnlyWhatIsGranted(t *testing.T) {
	n, root := startGuarded(t)
	root.run(`{"create": "summary", "viewOn": "secret", "pipeline": [{"$project": {"pin": 0}}]}`)
	c := n.as("app", "write:mongo_test.c", "write:mongo_test.mine*", "read:mongo_test.summary")
	const lookup = `{"$lookup": {"from": "%s", "pipeline": [], "as": "x"}}`
	for _, stage := range []string{
		lookup, `{"$unionWith": "%s"}`, `{"$facet": {"f": [` + lookup + `]}}`, `{"$unionWith": {"coll": "c", "pipeline": [` + lookup + `]}}`,
		`{"$graphLookup": {"from": "%s", "startWith": 1, "connectFromField": "a", "connectToField": "_id", "as": "x"}}`,
		`{"$lookup": {"from": "%s", "pipeline": [{"$collStats": {}}], "as": "x"}}`, `{"$out": "%s"}`, `{"$merge": "%s"}`,
	} {
		const aggregate = `{"aggregate": "c", "cursor": {}, "pipeline": [`
		c.expect(refusedReply, aggregate+stage+`]}`, "secret")
		c.run(aggregate+stage+`]}`, "mine")
	}
	for _, command := range []string{
		`{"find": "secret"}`, `{"explain": {"find": "secret"}}`, `{"aggregate": "secret", "pipeline": [{"$changeStream": {}}], "cursor": {}}`,
		`{"aggregate": 1, "pipeline": [{"$changeStream": {}}], "cursor": {}}`, `{"dbStats": 1}`, `{"find": "collections", "$db": "config"}`,
		`{"aggregate": 1, "pipeline": [{"$changeStream": {"allChangesForCluster": true}}], "cursor": {}, "$db": "admin"}`,
		`{"aggregate": 1, "pipeline": [{"$listClusterCatalog": {}}], "cursor": {}}`,
		`{"aggregate": 1, "pipeline": [{"$listLocalSessions": {}}], "cursor": {}}`,
		`{"aggregate": "c", "pipeline": [{"$out": {"db": "other", "coll": "mine"}}], "cursor": {}}`,
		`{"create": "mine2", "viewOn": "secret", "pipeline": []}`, `{"create": "mine2", "viewOn": "c", "pipeline": [{"$unionWith": "secret"}]}`,
		`{"renameCollection": "test.secret", "to": "test.mine3", "$db": "admin"}`,
		`{"renameCollection": "test.mine", "to": "test.secret", "dropTarget": true, "$db": "admin"}`,
		`{"insert": "c", "documents": [{}], "bypassDocumentValidation": true}`, `{"listCollections": 1, "$db": "other"}`,
	} {
		c.expect(refusedReply, "%s", command)
	}
	c.expect(`{"cursor": {"firstBatch": [{"_id": 1, "pin": "absent"}]}}`, `{"find": "summary"}`)
	c.expect(`{"cursor": {"firstBatch": [{"name": "c"}, {"name": "mine"}, {"name": "summary"}]}}`, `{"listCollections": 1}`)
	c.expect(`{"databases": [{"name": "test"}]}`, `{"listDatabases": 1, "$db": "admin"}`)
	root.expect(`{"n": 1}`, `{"count": "secret"}`)
}

func TestCursorsAndSessionsBelongToTheirUser(t *testing.T) {
	n, root := startGuarded(t)
	ada, bob := n.as("ada", "write:mongo_test"), n.as("bob", "write:mongo_test")
	open := func(command string) bson.Doc {
		return bson.D("getMore", ada.run("%s", command).Lookup("cursor.id"), "collection", "c", "batchSize", 1)
	}
	more := open(`{"aggregate": "c", "pipeline": [{"$unionWith": "secret"}], "cursor": {"batchSize": 1}}`)
	changes := open(`{"aggregate": "c", "pipeline": [{"$changeStream": {}}], "cursor": {}}`)
	code := func(c *client, command bson.Doc) int64 { return c.send(command).Get("code").AsInt() }
	bob.send(bson.D("killCursors", "c", "cursors", bson.ArrayOf(more.Get("getMore"))))
	if theirs, ours := code(bob, more), code(ada, more); theirs != 13 || ours != 0 {
		t.Errorf("getMore gives another user %d, and the owner %d", theirs, ours)
	}

	inTransaction := lsid(1) + `, "txnNumber": {"$numberLong": "1"}, "autocommit": false`
	ada.run(`{"insert": "c", "documents": [{"_id": 4}], "startTransaction": true, %s}`, inTransaction)
	bob.expect(`{"code": 251}`, `{"find": "c", %s}`, inTransaction)
	bob.run(`{"killSessions": [{"id": {"$uuid": "00000000-0000-4000-8000-000000000001"}}]}`)
	bob.expect(`{"inprog": [{"command": {"currentOp": 1}}]}`, `{"currentOp": 1, "$all": true, "$db": "admin"}`)
	ada.run(`{"commitTransaction": 1, "$db": "admin", %s}`, inTransaction)

	authtest.Regrant(t, n.config.Users, "ada", "read:mongo_test.c")
	if joined, watched := code(ada, more), code(ada, changes); joined != 13 || watched != 0 {
		t.Errorf("after a revoke, the join gives %d and the change stream %d", joined, watched)
	}
	root.run(`{"revokeRolesFromUser": "bob", "roles": ["readWrite"]}`)
	bob.expect(refusedReply, `{"find": "c"}`)
	root.run(`{"dropUser": "ada"}`)
	authtest.Add(t, n.config.Users, "ada", "admin:*")
	if got := code(ada, changes); got != 13 {
		t.Errorf("a removed user's change stream gives %d", got)
	}
}

func TestLoginsAndUserCommands(t *testing.T) {
	users := authtest.Open(t)
	n := startOn(t, newDisk(t), Config{Users: users})
	c := n.connect()
	c.expect(`{"code": 2}`, `{"createUser": "app", "pwd": "p", "roles": ["read"]}`)
	c.run(`{"createUser": "root", "pwd": "root-s3cret", "roles": ["root"], "$db": "admin"}`)
	c.expect(refusedReply, `{"find": "c"}`)

	root := n.as("root")
	root.run(`{"createUser": "a=b,c", "pwd": "I\u00adX", "roles": ["readWrite", {"role": "read", "db": "logs"}]}`)
	for _, speculate := range []bool{false, true} {
		// SASLprep drops the soft hyphen, but only SCRAM-SHA-256 uses it.
		for mechanism, password := range map[auth.Mechanism]string{auth.SHA1: "I\u00adX", auth.SHA256: "IX"} {
			c := n.connect()
			c.logIn(mechanism, "a=b,c", password, speculate)
			c.expect(`{"authInfo": {"authenticatedUsers": [{"user": "a=b,c"}]}}`, `{"connectionStatus": 1, "showPrivileges": true}`)
		}
	}
	for _, name := range []string{"root", "nobody"} {
		if reply := c.logIn(auth.SHA256, name, "wrong", false); !holds(bson.Document(reply), bson.Document(parse(`{"code": 18, "errmsg": "Authentication failed."}`))) {
			t.Errorf("%s: %s", name, reply)
		}
		c.expect(`{"saslSupportedMechs": ["SCRAM-SHA-1", "SCRAM-SHA-256"]}`, `{"hello": 1, "saslSupportedMechs": "admin.%s"}`, name)
	}
	c.expect(`{"code": 17}`, `{"saslContinue": 1, "conversationId": 1}`)
	c.expect(refusedReply, `{"find": "c"}`)

	root.expect(`{"users": [{"roles": [{"role": "readWrite", "db": "test"}, {"role": "read", "db": "logs"}]}]}`, `{"usersInfo": "a=b,c"}`)
	root.run(`{"updateUser": "a=b,c", "roles": ["readWrite", "dbAdmin"]}`)
	root.expect(`{"users": [{"grants": ["write:mongo_test", "admin:mongo_test"]}]}`, `{"usersInfo": 1, "filter": {"user": "a=b,c"}}`)
	for command, code := range map[string]int{
		`"createUser": "root", "pwd": "p", "roles": []`: 51003, `"dropUser": "nobody"`: 11, `"dropUser": "root"`: 2,
		`"createUser": "u", "pwd": "p", "roles": ["userAdmin"]`: 31, `"createUser": "u", "pwd": "p", "roles": ["dbAdmin"]`: 31,
		`"createUser": "u", "pwd": "p", "roles": [{"role": "read", "db": "*"}]`: 2, `"createUser": "u", "roles": []`: 2,
		`"createUser": "u", "pwd": "p", "roles": [], "authenticationRestrictions": [{"clientSource": ["127.0.0.1"]}]`: 238,
	} {
		root.expect(fmt.Sprintf(`{"code": %d}`, code), "{%s}", command)
	}
}

func TestOthersAreShownNoPassword(t *testing.T) {
	shown := []string{
		withoutSecrets(parse(`{"createUser": "u", "pwd": "s3cret"}`)).String(),
		withoutSecrets(parse(`{"explain": {"updateUser": "u", "pwd": "s3cret"}}`)).String(),
	}
	_, root := startGuarded(t)
	shown = append(shown, root.run(`{"currentOp": 1, "$or": [{"pwd": null}], "pwd": {"$ne": "s3cret"}, "$db": "admin"}`).String(),
		root.send(parse(`{"createUser": "u", "pwd": ["s3cret"], "roles": []}`)).String())
	if i := slices.IndexFunc(shown, func(text string) bool { return strings.Contains(text, "s3cret") }); i >= 0 {
		t.Error(shown[i])
	}
}

func TestAMessageBeforeALoginIsBoundedOnceDecompressed(t *testing.T) {
	n, root := startGuarded(t)
	message := func(padding int) []byte {
		b := slices.Concat(le(0), le(1), le(0), le(opMsg), le(0), []byte{0}, bson.D("ping", 1, "comment", strings.Repeat("a", padding), "$db", "test"))
		copy(b, le(uint32(len(b))))
		return b
	}
	for _, compressor := range compressors[1:] {
		large := compressor.wrap(message(maxAnonymousBytes))
		for c, answered := range map[*client]bool{root: true, n.connect(): false} {
			_, err := c.conn.Write(large)
			must(t, err)
			if _, err := c.receive(); (err == nil) != answered {
				t.Errorf("%s: answered should be %t, and the error is %v", compressor.name, answered, err)
			}
		}
		// One that understates its size is not decompressed to its end.
		if out, _ := compressor.decode(nil, large[headerBytes+compressedHeadBytes:], 100); len(out) > maxAnonymousBytes/2 {
			t.Errorf("%s gave %d bytes", compressor.name, len(out))
		}
	}
}
