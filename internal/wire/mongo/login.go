package mongo

import (
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var mechanisms = []string{string(auth.SHA1), string(auth.SHA256)}

// conversationID is the only one, since a connection logs in one step at a time.
const conversationID = 1

// login is a connection's SCRAM conversation. The database that a client names for it plays no part.
type login struct {
	conversation *auth.Conversation
	// skipEmpty means that the client takes the server's proof as the end. Older ones answer it with nothing.
	skipEmpty bool
	// proved is who the connection becomes at the end.
	proved *auth.Caller
}

func (c *conn) become(caller auth.Caller) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.caller, c.login = caller, login{}
}

func saslReply(payload string, done bool) bson.Doc {
	return bson.D("conversationId", conversationID, "done", done, "payload", bson.Binary(0, []byte(payload)))
}

func payloadOf(command bson.Doc) string {
	var payload []byte
	if v := command.Get("payload"); v.Type == bson.TypeBinary {
		_, payload = v.Binary()
	}
	return string(payload)
}

// startLogin takes a saslStart, which may have come within a hello.
func (r *request) startLogin(command bson.Doc) (reply bson.Doc, err error) {
	r.conn.login = login{}
	var mechanism auth.Mechanism
	if v := command.Get("mechanism"); v.Type == bson.TypeString {
		mechanism = auth.Mechanism(strings.Clone(v.Text()))
	}
	if mechanism != auth.SHA1 && mechanism != auth.SHA256 {
		return nil, errcode.New(errcode.MechanismUnavailable, "Received authentication for mechanism %.100s which is unknown or not enabled", mechanism)
	}
	conversation, challenge, err := r.server.Users.StartSCRAM(mechanism, payloadOf(command))
	if err != nil {
		return nil, err
	}
	r.conn.login = login{conversation: conversation, skipEmpty: command.Lookup("options.skipEmptyExchange").Truthy()}
	return saslReply(challenge, false), nil
}

func (r *request) saslStart() error {
	reply, err := r.startLogin(r.body)
	r.reply.AddAll(reply)
	return err
}

func (r *request) saslContinue() error {
	l, proof := r.conn.login, ""
	r.conn.login = login{}
	switch {
	case l.conversation == nil:
		return errcode.New(errcode.ProtocolError, "No SASL session state found")
	case r.args.int("conversationId") != conversationID:
		return errcode.New(errcode.ProtocolError, "sasl: Mismatched conversation id")
	case l.proved == nil:
		caller, final, err := l.conversation.Finish(r.context(), r.conn.socket.RemoteAddr().String(), payloadOf(r.body))
		if err != nil {
			return err
		}
		if l.proved, proof = &caller, final; !l.skipEmpty {
			r.conn.login = l
			r.reply.AddAll(saslReply(proof, false))
			return nil
		}
	}
	r.conn.become(*l.proved)
	r.reply.AddAll(saslReply(proof, true))
	return nil
}

// offerLogin adds to a hello. It says the same of any name, so that it does not tell which are users.
func (r *request) offerLogin() {
	if !r.caller.Checked() {
		return
	}
	if !r.body.Get("saslSupportedMechs").IsMissing() {
		r.reply.Add("saslSupportedMechs", bson.Of(mechanisms))
	}
	if start := r.body.Get("speculativeAuthenticate"); start.Type == bson.TypeDoc {
		// With no answer the driver sends a saslStart, which then says what is wrong.
		if reply, err := r.startLogin(start.Doc()); err == nil {
			r.reply.Add("speculativeAuthenticate", bson.Document(reply))
		}
	}
}

func (r *request) logout() error {
	r.conn.become(r.server.Users.Anonymous())
	return nil
}

func (r *request) connectionStatus() error {
	users, roles, privileges := []bson.Doc{}, []bson.Doc{}, []bson.Doc{}
	if user, err := r.caller.User(r.caller.Name()); err == nil {
		users, roles, privileges = append(users, bson.D("user", user.Name, "db", "admin")), rolesOf(user), privilegesOf(user)
	}
	var shown bson.Value
	if r.args.flag("showPrivileges") {
		shown = bson.Of(privileges)
	}
	return r.add("authInfo", bson.D("authenticatedUsers", users, "authenticatedUserRoles", roles, "authenticatedUserPrivileges", shown))
}
