package admin

import "net/http"

// About describes a node to any of its users.
type About struct {
	// Store is "embedded", "memory" or "vitess".
	Store    string `json:"store"`
	Periodic bool   `json:"periodic"`
	Ring     bool   `json:"ring"`
	Shards   int    `json:"shards"`
	// Advisor is false if sampling is off.
	Advisor bool `json:"advisor"`
	// Languages are those that the editor can run.
	Languages []string   `json:"languages"`
	Endpoints []Endpoint `json:"endpoints"`
	// Peers has, for each other live node of the store, where clients reach it by protocol.
	Peers []map[string]string `json:"peers"`
}

// Endpoint says where a protocol is served.
type Endpoint struct {
	Protocol string `json:"protocol"`
	Address  string `json:"address"`
	URL      string `json:"url"`
}

// HandleAbout adds the route that describes the node.
func (s *Server) HandleAbout(about func() About) {
	s.Handle("GET /api/server", LoggedIn, func(w http.ResponseWriter, _ *http.Request) { reply(w, about()) })
}
