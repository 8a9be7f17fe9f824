package mongo

import (
	"os"
	"runtime"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// The release of MongoDB whose behaviour Stele follows. Clients switch features on by it.
const (
	mongoVersion = "8.0.0"
	gitVersion   = "stele"
)

var versionArray = []any{8, 0, 0, 0}

func (r *request) ping() error { return nil }

func (r *request) buildInfo() error {
	return r.add("version", mongoVersion, "gitVersion", gitVersion, "modules", emptyArray, "allocator", "go",
		"javascriptEngine", "goja", "sysInfo", "deprecated", "versionArray", versionArray,
		"buildEnvironment", bson.D("target_arch", runtime.GOARCH, "target_os", runtime.GOOS),
		"bits", 64, "debug", false, "maxBsonObjectSize", bson.MaxDocBytes, "storageEngines", []string{"stele"})
}

func (r *request) hostInfo() error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	return r.add("system", bson.D("currentTime", r.now(), "hostname", hostname, "cpuAddrSize", 64,
		"numCores", runtime.NumCPU(), "cpuArch", runtime.GOARCH),
		"os", bson.D("type", runtime.GOOS, "name", runtime.GOOS), "extra", bson.D("pageSize", int64(os.Getpagesize())))
}

func (r *request) whatsmyuri() error { return r.add("you", r.conn.socket.RemoteAddr().String()) }

// getCmdLineOpts gives the mongod options that the server stands for, not its own flags.
func (r *request) getCmdLineOpts() error {
	if r.server.isMongos() {
		return r.add("argv", []string{"stele"}, "parsed", bson.Empty)
	}
	return r.add("argv", []string{"stele", "--replSet", r.server.ReplicaSet},
		"parsed", bson.D("replication", bson.D("replSet", r.server.ReplicaSet)))
}

// getLog has only startupWarnings, of which there are none: the log goes to standard error.
func (r *request) getLog() error {
	switch {
	case r.value.Type != bson.TypeString:
		return errWrongType("getLog.getLog", r.value, isString)
	case r.value.Text() == "*":
		return r.add("names", []string{"startupWarnings"})
	case r.value.Text() == "startupWarnings":
		return r.add("totalLinesWritten", 0, "log", emptyArray)
	}
	return errcode.New(errcode.OperationFailed, "No log named %s", r.value)
}

// parameters are those that clients read. None can be set.
var parameters = bson.D(
	"authenticationMechanisms", mechanisms,
	"cursorTimeoutMillis", cursorTimeout.Milliseconds(),
	"enableTestCommands", false,
	"featureCompatibilityVersion", bson.D("version", "8.0"),
	"localLogicalSessionTimeoutMinutes", sessionTimeoutMinutes,
	"maxBSONDepth", bson.MaxDepth,
	"mongotHost", "",
	"requireApiVersion", false,
	"transactionLifetimeLimitSeconds", int(document.TransactionLifetime.Seconds()),
)

func (r *request) getParameter() error {
	var options bson.Doc
	if r.value.Type == bson.TypeDoc {
		options = r.value.Doc()
	}
	all, found := bson.Identical(r.value, bson.String("*")) || options.Get("allParameters").Truthy(), false
	for name, v := range parameters.All() {
		if !all && r.body.Get(name).IsMissing() {
			continue
		}
		if options.Get("showDetails").Truthy() {
			v = bson.Document(bson.D("value", v, "settableAtRuntime", false, "settableAtStartup", false))
		}
		r.reply.Add(name, v)
		found = true
	}
	if !found {
		return errcode.New(errcode.InvalidOptions, "no option found to get")
	}
	return nil
}

func (r *request) listCommands() error {
	mark := r.reply.OpenDoc("commands")
	for _, c := range commandTable() {
		if c.run != nil && (r.server.isMongos() || !c.is(mongosOnly)) {
			r.reply.Add(c.name, bson.Document(bson.D("help", c.note, "adminOnly", c.is(adminOnly), "requiresAuth", !r.server.commands[c.name].access.open)))
		}
	}
	r.reply.Close(mark)
	return nil
}

func (r *request) fsync() error {
	r.reply.Add("numFiles", bson.Int32(1))
	return r.server.engine.Sync(r.context())
}
