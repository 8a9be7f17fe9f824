package document

import (
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	maxDatabaseNameBytes = 63
	maxNamespaceBytes    = 255
)

// Namespace names a collection or a view.
type Namespace struct{ DB, Collection string }

// ParseNamespace splits "db.collection" at its first dot.
func ParseNamespace(s string) Namespace {
	db, collection, _ := strings.Cut(s, ".")
	return Namespace{db, collection}
}

func (ns Namespace) String() string { return ns.DB + "." + ns.Collection }

func (ns Namespace) name() catalog.Name { return catalog.Name{Database: ns.DB, Object: ns.Collection} }

func (ns Namespace) clone() Namespace {
	return Namespace{strings.Clone(ns.DB), strings.Clone(ns.Collection)}
}

// token keeps a database on one shard, so that a transaction within it commits there.
func (ns Namespace) token() kv.Token { return kv.TokenOf([]byte(ns.DB)) }

// CheckDatabaseName refuses a name that no database can have.
func CheckDatabaseName(db string) error {
	valid := db != "" && len(db) <= maxDatabaseNameBytes
	for i := 0; valid && i < len(db); i++ {
		switch db[i] {
		case '/', '\\', '.', ' ', '"', 0:
			valid = false
		}
	}
	if !valid {
		return errcode.New(errcode.InvalidNamespace, "Invalid database name: '%.100s'", db)
	}
	return nil
}

// Check refuses a namespace that no command may name.
func (ns Namespace) Check() error {
	if err := CheckDatabaseName(ns.DB); err != nil {
		return err
	}
	if ns.Collection == "" || ns.Collection[0] == '.' || strings.IndexByte(ns.Collection, 0) >= 0 {
		return errcode.New(errcode.InvalidNamespace, "Invalid namespace specified '%.300s'", ns)
	}
	return nil
}

// checkNew refuses a namespace that may be read but not created.
func (ns Namespace) checkNew() error {
	if err := ns.Check(); err != nil {
		return err
	}
	switch {
	case strings.Contains(ns.DB, "$") || strings.Contains(ns.Collection, "$"):
		return errcode.New(errcode.InvalidNamespace, "Invalid collection name, which holds '$': '%.300s'", ns)
	case !utf8.ValidString(ns.DB) || !utf8.ValidString(ns.Collection):
		return errcode.New(errcode.InvalidNamespace, "Invalid collection name, which is not UTF-8: %.300q", ns)
	case len(ns.DB)+1+len(ns.Collection) > maxNamespaceBytes:
		return errcode.New(errcode.InvalidNamespace,
			"Fully qualified namespace is too long. Namespace: %.300s Max: %d", ns, maxNamespaceBytes)
	case ns.IsSystem() && ns.Collection != "system.js":
		return errcode.New(errcode.InvalidNamespace, "Invalid system namespace: %s", ns)
	}
	return nil
}

// IsSystem reports whether the name is one of those that MongoDB keeps for itself.
func (ns Namespace) IsSystem() bool { return strings.HasPrefix(ns.Collection, "system.") }

func errNotFound(ns Namespace) error {
	return errcode.New(errcode.NamespaceNotFound, "ns does not exist: %s", ns)
}

func errIsView(ns Namespace) error {
	return errcode.New(errcode.CommandNotSupportedOnView, "Namespace %s is a view, not a collection", ns)
}
