package syntax

import (
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// SetRole is CREATE or ALTER, of a ROLE or a USER.
type SetRole struct {
	Create bool
	// Lenient is IF NOT EXISTS or IF EXISTS.
	Lenient bool
	Role    string
	// Each of these is nil if the statement does not say. CREATE USER implies Login.
	Password         *string
	Login, Superuser *bool
}

// DropRole is DROP ROLE or DROP USER.
type DropRole struct {
	Role     string
	IfExists bool
}

// Resource is what permissions are on: a table, a keyspace if Name.Name is empty, or with All every keyspace.
type Resource struct {
	Name
	All bool
}

// Grant is GRANT or REVOKE of permissions.
type Grant struct {
	Revoke bool
	// Permissions are in lower case. ALL is "all".
	Permissions []string
	On          Resource
	Role        string
}

// ListRoles is LIST ROLES or LIST USERS.
type ListRoles struct {
	Users bool
	Of    string // empty for all
}

// ListPermissions is LIST of permissions.
type ListPermissions struct {
	Permissions []string
	On          *Resource // nil for any
	Of          string    // empty for all
}

func (*SetRole) statement()         {}
func (*DropRole) statement()        {}
func (*Grant) statement()           {}
func (*ListRoles) statement()       {}
func (*ListPermissions) statement() {}

// roleStatement returns nil if the statement is about something else.
func (p *parser) roleStatement() (parsed Statement) {
	defer func() {
		r := recover()
		if refused, ok := r.(*Unsupported); ok {
			parsed, p.tok = refused, lex(p.src, len(p.src))
		} else if r != nil {
			panic(r)
		}
	}()
	second := p.after(p.tok)
	switch aboutRole := second.is("role") || second.is("user"); {
	case aboutRole && (p.tok.is("create") || p.tok.is("alter")):
		return p.setRole()
	case aboutRole && p.accept("drop"):
		p.next()
		return &DropRole{IfExists: p.ifExists(), Role: p.role()}
	case p.tok.is("grant") || p.tok.is("revoke"):
		return p.grant()
	case p.accept("list", "users"):
		return &ListRoles{Users: true}
	case p.accept("list", "roles"):
		return &ListRoles{Of: p.of()}
	case p.accept("list"):
		s := &ListPermissions{Permissions: p.permissions()}
		if p.accept("on") {
			s.On = new(p.resource())
		}
		s.Of = p.of()
		return s
	}
	return nil
}

// refuse makes the whole statement an [Unsupported].
func (p *parser) refuse(name, feature string) { panic(&Unsupported{Name: name, Feature: feature}) }

func (p *parser) role() string {
	if p.tok.isConstant(String) {
		return p.next().text
	}
	return p.ident()
}

func (p *parser) of() (role string) {
	if p.accept("of") {
		role = p.role()
	}
	p.accept("norecursive") // no role has another
	return role
}

// setRole gives no excerpt with a syntax error, since that could hold the password.
func (p *parser) setRole() *SetRole {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			place := strings.Fields(r.err.Error())[1]
			panic(failure{cqlerr.Syntax("line %s expected a statement like CREATE ROLE name WITH PASSWORD = '...' AND LOGIN = true", place)})
		default:
			panic(r)
		}
	}()
	s := &SetRole{Create: p.next().is("create")}
	isUser := p.next().is("user")
	s.Lenient = s.Create && p.ifNotExists() || !s.Create && p.ifExists()
	s.Role = p.role()
	if isUser {
		p.userOptions(s)
	} else if p.accept("with") {
		for p.roleOption(s); p.accept("and"); {
			p.roleOption(s)
		}
	}
	for p.accept(";") {
	}
	if p.tok.kind != tokenEnd {
		p.mismatch("EOF")
	}
	return s
}

func (p *parser) userOptions(s *SetRole) {
	if s.Login = new(true); p.accept("with") {
		if p.tok.is("hashed") {
			p.refuse("HASHED PASSWORD", "bcrypt hashes")
		}
		p.expect("password")
		s.Password = new(p.constant(String))
	}
	if p.tok.is("superuser") || p.tok.is("nosuperuser") {
		s.Superuser = new(p.next().is("superuser"))
	}
}

func (p *parser) roleOption(s *SetRole) {
	flag := func() *bool { return new(strings.EqualFold(p.constant(Boolean), "true")) }
	switch {
	case p.clause("password", "="):
		s.Password = new(p.constant(String))
	case p.clause("login", "="):
		s.Login = flag()
	case p.clause("superuser", "="):
		s.Superuser = flag()
	case p.accept("access", "to", "all", "datacenters"), p.accept("access", "from", "all", "cidrs"):
	case p.tok.is("hashed"):
		p.refuse("HASHED PASSWORD", "bcrypt hashes")
	case p.tok.is("options"):
		p.refuse("OPTIONS", "options of roles")
	case p.tok.is("access"):
		p.refuse("ACCESS", "limits by datacenter or CIDR")
	default:
		p.unexpected()
	}
}

var permissionWords = strings.Fields("all create alter drop select modify authorize describe execute unmask select_masked")

func (p *parser) atPermission() bool {
	for _, word := range permissionWords {
		if p.tok.is(word) {
			return true
		}
	}
	return false
}

func (p *parser) permissions() []string {
	return separated(p, ",", func() string {
		if !p.atPermission() {
			p.unexpected()
		}
		word := p.next().text
		_ = p.accept("permissions") || p.accept("permission")
		return word
	})
}

func (p *parser) resource() Resource {
	second := p.after(p.tok)
	switch {
	case p.accept("all", "keyspaces"):
		return Resource{All: true}
	case p.accept("keyspace"), p.accept("all", "tables", "in", "keyspace"):
		return Resource{Name: Name{Keyspace: p.keyspace()}}
	case p.tok.is("all") && second.kind == tokenWord,
		(p.tok.is("role") || p.tok.is("function") || p.tok.is("mbean") || p.tok.is("mbeans")) &&
			!second.is(".") && !second.is("to") && !second.is("from") && !second.is("of") && second.kind != tokenEnd:
		p.refuse("This resource", "permissions on roles, functions or MBeans")
	}
	_ = p.accept("table") || p.accept("columnfamily")
	return Resource{Name: p.table()}
}

func (p *parser) grant() *Grant {
	s, link := &Grant{Revoke: p.next().is("revoke")}, "to"
	if s.Revoke {
		link = "from"
	}
	if !p.atPermission() && p.after(p.tok).is(link) {
		p.refuse("Granting one role to another", "roles within roles")
	}
	s.Permissions = p.permissions()
	p.expect("on")
	s.On = p.resource()
	p.expect(link)
	s.Role = p.role()
	return s
}
