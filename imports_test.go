package stele_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/steledb/stele"

// layers lists the folders from the top down. A package may import its own family and the layers
// below it. Under a name that ends in *, each subfolder is a family of its own.
var layers = [][]string{
	{"bench", "compat", "cmd/*", "deploy/release"},
	{"."},
	{"internal/server"},
	{"internal/wire/*", "internal/shell", "internal/demo"},
	{"internal/sql", "internal/transfer", "internal/backup", "internal/ring", "internal/advisor", "internal/monitor"},
	{"internal/model/*"},
	{"internal/meter"},
	{"internal/auth"},
	{"internal/catalog", "internal/postings"},
	{"internal/cluster"},
	{"internal/kv"},
	{"internal/intake"},
	{"internal/httpconn", "internal/upkeep"},
	{"internal/arrival", "internal/contain", "internal/courtesy", "internal/frame", "internal/headroom", "internal/idle", "internal/keyenc", "internal/sandbox", "internal/spill", "internal/text", "internal/usage"},
}

// place returns the layer and the family of a package's folder. The layer is -1 if it has none.
func place(dir string) (layer int, family string) {
	for family = dir; ; family = path.Dir(family) {
		layer = slices.IndexFunc(layers, func(patterns []string) bool {
			return slices.Contains(patterns, family) || slices.Contains(patterns, path.Dir(family)+"/*")
		})
		if layer >= 0 || path.Dir(family) == "." {
			return layer, family
		}
	}
}

func TestImportsPointDown(t *testing.T) {
	edges := 0
	err := filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".git", "testdata", "node_modules"}, entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		layer, family := place(filepath.ToSlash(filepath.Dir(name)))
		if layer < 0 {
			t.Errorf("%s is in no layer: add its folder to the list", name)
		}
		for _, spec := range file.Imports {
			target, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if !ours {
				continue
			}
			edges++
			if targetLayer, targetFamily := place(path.Join(".", target)); targetFamily != family && targetLayer <= layer {
				t.Errorf("%s imports %s: move the shared code down a layer", name, spec.Path.Value)
			}
		}
		return nil
	})
	if err != nil || edges == 0 {
		t.Fatalf("checked %d imports: %v", edges, err)
	}
}
