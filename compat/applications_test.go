//go:build compat

package compat

import (
	"strings"
	"testing"
)

// TestApplications runs programs on popular object mappers and job queues. Each takes nothing but
// a URI, checks its own results, and passes on a mongod replica set too.
func TestApplications(t *testing.T) {
	for _, app := range []struct{ library, interpreter, script string }{
		{"Mongoose", "node", "node/shop.js"},
		{"Agenda", "node", "node/jobs.js"},
		{"MongoEngine", "python3", "python/blog.py"},
		{"Beanie", "python3", "python/library.py"},
		{"Celery", "python3", "python/tasks.py"},
	} {
		t.Run(app.library, func(t *testing.T) {
			inEachPresentation(t, func(t *testing.T, uri string) {
				if got := output(t, app.interpreter, app.script, withDatabase(t, uri, "app")); !strings.HasSuffix(got, "passed\n") {
					t.Errorf("%s did not reach its end:\n%s", app.script, got)
				}
			})
		})
	}
}
