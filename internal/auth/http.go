package auth

import (
	"errors"
	"net/http"
)

// LogInHTTP returns the caller of a request, by HTTP Basic. With no users, any credentials are ignored.
func (u *Users) LogInHTTP(r *http.Request) (Caller, error) {
	if !u.Required() {
		return u.Anonymous(), nil
	}
	name, password, given := r.BasicAuth()
	if !given {
		return u.Anonymous(), ErrLoginNeeded
	}
	return u.LogIn(r.Context(), r.RemoteAddr, name, password)
}

// HTTPStatus returns the status for one of this package's refusals, and adds the header that it needs.
// It returns 0 for any other error.
func HTTPStatus(header http.Header, err error) int {
	switch {
	case errors.Is(err, ErrLoginNeeded), errors.Is(err, ErrBadLogin):
		header.Set("WWW-Authenticate", `Basic realm="Stele", charset="UTF-8"`)
		return http.StatusUnauthorized
	case errors.Is(err, ErrDenied):
		return http.StatusForbidden
	case errors.Is(err, ErrNoUser):
		return http.StatusNotFound
	case errors.Is(err, ErrUserExists):
		return http.StatusConflict
	case errors.Is(err, ErrInvalid):
		return http.StatusBadRequest
	}
	return 0
}
