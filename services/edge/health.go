package edge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const probeWithin = 2 * time.Second

// ready says why the edge cannot serve, if it cannot. Askers need no token, so they share one probe.
func (s *server) ready() error {
	stopping := s.gate.Stopping()
	if stopping.Err() != nil {
		return errors.New("stopping")
	}
	if err := s.deps.Ready(); err != nil {
		return err
	}
	_, err, _ := s.probes.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(stopping, probeWithin)
		defer cancel()
		return nil, s.gate.Probe(ctx)
	})
	return err
}

func (s *server) healthz(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (s *server) readyz(w http.ResponseWriter, _ *http.Request) {
	if err := s.ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}
