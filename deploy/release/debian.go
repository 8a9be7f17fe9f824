package main

import (
	"compress/gzip"
	"crypto/md5"
	"embed"
	"fmt"
	"os"
	"strings"
	"time"
)

//go:embed debian
var debianFiles embed.FS

func debianFile(name string) []byte {
	content, err := debianFiles.ReadFile("debian/" + name)
	if err != nil {
		panic(err)
	}
	return content
}

// debianVersion spells a version so that dpkg orders it as Go does: a pre-release comes before its release.
func debianVersion(version string) string {
	return strings.ReplaceAll(strings.Replace(version, "-", "~", 1), "-", ".")
}

// debianPackage returns a .deb. It owns nothing under /var/lib, so dpkg has no data to remove.
func debianPackage(b *build) ([]byte, error) {
	bash, zsh, fish, err := completions()
	if err != nil {
		return nil, err
	}
	values := map[string]string{"version": debianVersion(b.version), "arch": b.arch, "date": b.time.Format(time.RFC1123Z)}
	filled := func(name string) []byte {
		return []byte(os.Expand(string(debianFile(name)), func(key string) string { return values[key] }))
	}
	data := tree{
		"./etc/default/stele":                              {0o600, debianFile("stele.default")},
		"./usr/bin/stele":                                  {0o755, b.program},
		"./usr/lib/systemd/system/stele.service":           {0o644, debianFile("stele.service")},
		"./usr/lib/sysusers.d/stele.conf":                  {0o644, debianFile("stele.sysusers")},
		"./usr/share/bash-completion/completions/stele":    {0o644, bash},
		"./usr/share/zsh/vendor-completions/_stele":        {0o644, zsh},
		"./usr/share/fish/vendor_completions.d/stele.fish": {0o644, fish},
		"./usr/share/doc/stele/copyright":                  {0o644, debianFile("copyright")},
		"./usr/share/doc/stele/NOTICES.gz":                 {0o644, compress(b.notices, gzip.BestCompression)},
		"./usr/share/doc/stele/changelog.gz":               {0o644, compress(filled("changelog"), gzip.BestCompression)},
		"./usr/share/lintian/overrides/stele":              {0o644, debianFile("lintian-overrides")},
	}
	summed, sizeKiB := map[string][]byte{}, 0
	for path, f := range data {
		if sizeKiB += (len(f.content) + 1023) / 1024; !strings.HasPrefix(path, "./etc/") {
			summed[strings.TrimPrefix(path, "./")] = f.content
		}
	}
	values["size"] = fmt.Sprint(sizeKiB)
	control := tree{
		"./control":   {0o644, filled("control")},
		"./conffiles": {0o644, []byte("/etc/default/stele\n")},
		"./md5sums":   {0o644, checksums(summed, func(content []byte) any { return md5.Sum(content) })},
		"./postinst":  {0o755, debianFile("postinst")},
		"./prerm":     {0o755, debianFile("prerm")},
		"./postrm":    {0o755, debianFile("postrm")},
	}
	packedControl, err := control.pack(b.time)
	if err != nil {
		return nil, err
	}
	packedData, err := data.pack(b.time)
	if err != nil {
		return nil, err
	}
	deb := appendMember([]byte("!<arch>\n"), "debian-binary", b.time, []byte("2.0\n"))
	deb = appendMember(deb, "control.tar.gz", b.time, packedControl)
	return appendMember(deb, "data.tar.gz", b.time, packedData), nil
}

// appendMember adds a file to an ar archive, in which each starts at an even offset.
func appendMember(ar []byte, name string, modified time.Time, content []byte) []byte {
	ar = fmt.Appendf(ar, "%-16s%-12d%-6d%-6d%-8s%-10d`\n%s", name, modified.Unix(), 0, 0, "100644", len(content), content)
	if len(ar)%2 == 1 {
		ar = append(ar, '\n')
	}
	return ar
}
