// Package natsd runs a NATS server inside the process, and reads and mends a stopped one's files.
package natsd

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// maxStoreBytes leaves the disk as the only limit. NATS's own is 75% of what was free at its start, however much is freed later.
const maxStoreBytes = 1 << 60

// Server is an embedded NATS server with JetStream on disk.
type Server struct{ *server.Server }

// Options gives the settings of a server that keeps its streams in dir, syncs
// every write, and listens on no socket.
func Options(dir string) *server.Options {
	return &server.Options{
		ServerName: "remit", JetStream: true, StoreDir: dir, SyncAlways: true,
		JetStreamMaxStore: maxStoreBytes, DontListen: true, NoSigs: true, NoLog: true,
	}
}

// Start returns once the server takes connections.
func Start(options *server.Options) (*Server, error) {
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		s.Shutdown()
		return nil, errors.New("the embedded NATS server did not start")
	}
	return &Server{s}, nil
}

// Dial connects from inside the process.
func (s *Server) Dial(name string) (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(s.Server), nats.Name(name))
}

// Stop returns once the streams are closed.
func (s *Server) Stop() {
	s.Shutdown()
	s.WaitForShutdown()
}
