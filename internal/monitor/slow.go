package monitor

import (
	"net/http"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
)

type slowQuery struct {
	ID       uint64  `json:"id"`
	Time     int64   `json:"time"`
	Seconds  float64 `json:"seconds"`
	Protocol string  `json:"protocol"`
	Target   string  `json:"target"`
	User     string  `json:"user"`
	Failed   bool    `json:"failed"`
	Shape    string  `json:"shape"`
}

// SlowQueries lists those that the caller in a request's context may see.
func SlowQueries(log *meter.SlowLog) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		queries := []slowQuery{}
		for _, q := range log.Queries(auth.From(r.Context())) {
			queries = append(queries, slowQuery{q.ID, q.Ended.UnixMilli(), q.Took.Seconds(), q.Protocol, q.Target, q.User, q.Failed, q.Shape})
		}
		sendJSON(w, map[string]any{"thresholdSeconds": log.Threshold().Seconds(), "queries": queries})
	}
}
