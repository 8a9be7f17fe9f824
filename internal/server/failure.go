package server

// fail stops serving when the store cannot go on. It leaves the process to its owner. The goroutines that
// wait for the store stay parked, so nothing more is acknowledged, and the folder stays locked.
func (s *Server) fail(err error) {
	s.failure = err
	close(s.failed)
	s.stop()
}

// Failed is closed if the store cannot go on, as after a failed sync. Every port and connection then
// closes, and Close says why.
func (s *Server) Failed() <-chan struct{} { return s.failed }

// unlessFailed waits for work that a failed store would keep from ever returning.
func (s *Server) unlessFailed(work func() error) error {
	select {
	case <-s.failed:
		return s.failure
	default:
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-s.failed:
		return s.failure
	}
}
