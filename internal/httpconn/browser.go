package httpconn

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Site says which requests a web page may have caused, so that a server can refuse them.
type Site struct {
	// Name is a host name that clients are told, beside loopback's.
	Name string
	// AnyHost, if set, reports whether requests may name any host. That is safe while they need a
	// password, which a browser does not send to a name that has been rebound to this server.
	AnyHost func() bool
}

var (
	errOtherSite = errors.New("requests from other web sites are refused")
	errOtherHost = errors.New("a server with no users answers only to localhost, a loopback address or its --advertise name")
)

func (s Site) check(r *http.Request) error {
	if site := r.Header.Get("Sec-Fetch-Site"); site == "same-origin" || site == "none" {
		// The browser vouches for it, even if a proxy has changed its host.
	} else if site != "" || namesOther(r, "Origin") || namesOther(r, "Referer") {
		return errOtherSite
	}
	if s.AnyHost != nil && s.AnyHost() {
		return nil
	}
	// Browsers give no Sec-Fetch-Site for 0.0.0.0 or for an IPv4 address written as IPv6, though both lead here.
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if address, err := netip.ParseAddr(host); err == nil && address.IsLoopback() && !address.Is4In6() ||
		host == "" || host == "localhost" || strings.EqualFold(host, s.Name) {
		return nil
	}
	return errOtherHost
}

// namesOther reports whether a header has a URL of another host than the request's.
func namesOther(r *http.Request, header string) bool {
	text := r.Header.Get(header)
	if text == "" {
		return false
	}
	from, err := url.Parse(text)
	return err != nil || !strings.EqualFold(from.Host, r.Host)
}

func (s Site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.check(r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		if r.Header["Sec-Fetch-Site"] != nil || strings.HasPrefix(r.UserAgent(), "Mozilla/") {
			// No page may embed a reply.
			w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
			w.Header().Set("X-Frame-Options", "DENY")
		}
		next.ServeHTTP(w, r)
	})
}
