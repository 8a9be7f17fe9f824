//go:build compat && release

package compat

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

const (
	installPage = "docs/install.md"
	// buildTimeout allows for an empty build cache.
	buildTimeout = 20 * time.Minute
)

// TestInstalling follows the page on installing, outside the checkout. It tests the last commit, not what has changed since.
func TestInstalling(t *testing.T) {
	checkout := strings.TrimSpace(output(t, "git", "rev-parse", "--show-toplevel"))
	commit := strings.TrimSpace(output(t, "git", "rev-parse", "HEAD"))
	// A reader has no network, and so shares the modules that are here, and the build cache.
	output(t, "go", "list", "-tags", "gms_pure_go", "-deps", "../cmd/stele")
	env := []string{"url=file://" + checkout}
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		env = append(env, name+"="+strings.TrimSpace(output(t, "go", "env", name)))
	}
	example := func(heading string) string {
		return strings.ReplaceAll(blocksOf(t, installPage, heading)[0].text, "amd64", runtime.GOARCH)
	}
	newBuilder := func(t *testing.T, more ...string) *reader {
		r := newReader(t, append(more, env...)...)
		r.timeout = buildTimeout
		return r
	}
	release := func(r *reader) string {
		r.shell(`git clone "$url" clone && cd clone && go run ./deploy/release linux/` + runtime.GOARCH + ` && mv dist/* .. && cd .. && rm -rf clone`)
		return r.shell("cat SHA256SUMS")
	}
	builder := newBuilder(t)
	sums := release(builder)
	download := "cp '" + builder.home + "'/{SHA256SUMS,stele_*} ."

	t.Run("again elsewhere", func(t *testing.T) {
		if again := release(newBuilder(t, "TZ=Asia/Tokyo")); again != sums || strings.Count(sums, "\n") != 2 {
			t.Errorf("one build gives\n%sand another\n%s", sums, again)
		}
	})
	t.Run("source", func(t *testing.T) {
		r := newBuilder(t, "GOPATH=", "GOBIN=", "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=auto") // Go's default, which a machine may change
		r.shell(example("## From source") + "cd .. && rm -rf stele")
		r.tryInstalled("go/bin/stele", commit)
	})
	t.Run("archive", func(t *testing.T) {
		r := newReader(t)
		r.shell(download + "\n" + example("## From an archive"))
		r.tryInstalled(".local/bin/stele", commit)
		r.shell(`cd stele_*/ && for s in bash:stele.bash zsh:_stele fish:stele.fish; do ./stele completion ${s%:*} | cmp - completions/${s#*:}; done`)

		notices := r.shell("cat stele_*/NOTICES")
		info, err := buildinfo.ReadFile(filepath.Join(r.home, ".local/bin/stele"))
		check(t, err)
		wanted := []string{"Go@" + info.GoVersion, "go mod download github.com/hashicorp/memberlist@", "uplot/LICENSE", "GeoNames", "Geological Survey"}
		for _, module := range info.Deps {
			wanted = append(wanted, "== "+module.Path+"@"+module.Version)
		}
		for _, want := range wanted {
			if !strings.Contains(notices, want) {
				t.Errorf("the notices lack %q", want)
			}
		}
	})
	t.Run("Debian", func(t *testing.T) {
		const dpkg = "dpkg --root=$HOME/root --log=dpkg.log --force-script-chrootless --force-depends "
		r := newReader(t, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
		r.shell(download + "; mkdir -p root/var/lib/dpkg; " + dpkg + "--install stele_*.deb; grep ^stele: root/etc/passwd")
		r.tryInstalled("root/usr/bin/stele", commit)
		r.write("root/var/lib/stele/data/STELE", "kept")
		r.shell("echo STELE_CACHE=1GiB >>root/etc/default/stele; " + dpkg + "--install stele_*.deb; " + dpkg + "--remove stele")
		r.shell("grep -x STELE_CACHE=1GiB root/etc/default/stele; test ! -e root/usr/bin/stele")
		if said := r.shell(dpkg + "--purge stele"); !strings.Contains(said, "/var/lib/stele is kept") {
			t.Errorf("a purge says:\n%s", said)
		}
		r.shell("grep kept root/var/lib/stele/data/STELE; grep ^stele: root/etc/passwd; test ! -e root/etc/default/stele")
	})
}

// tryInstalled runs the demo, and reads its data with a driver and with SQL.
func (r *reader) tryInstalled(stele, commit string) {
	r.t.Helper()
	if version := r.run(stele, "version"); !strings.Contains(version, commit+"\n") {
		r.t.Errorf("want the commit %s in:\n%s", commit, version)
	}
	r.serve(stele + " demo")
	byDriver := r.run("python3", "-c", "import pymongo; print(pymongo.MongoClient().shop.orders.count_documents({}))")
	bySQL := r.run(stele, "sql", "--format", "csv", "SELECT COUNT(*) AS n FROM mongo_shop.orders")
	if byDriver == "0\n" || bySQL != "n\n"+byDriver {
		r.t.Errorf("the driver counts %q orders, and SQL %q", byDriver, bySQL)
	}
	r.stopServers()
}
