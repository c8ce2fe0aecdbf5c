package web

import (
	"net/http"
	"slices"
	"time"
)

const (
	// Stall is how long a reader may take over one piece of a reply before it is dropped.
	Stall      = 15 * time.Second
	pieceBytes = 64 << 10
)

// Paced drops a reader that stalls, however long or large the reply is.
func Paced(stall time.Duration, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paced := &pacedWriter{w, http.NewResponseController(w), stall}
		defer paced.extend() // for what net/http writes after the handler
		next.ServeHTTP(paced, r)
	})
}

type pacedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
	stall   time.Duration
}

// extend fails only on a dead connection, and then so does the write.
func (w *pacedWriter) extend() { _ = w.control.SetWriteDeadline(time.Now().Add(w.stall)) }

func (w *pacedWriter) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, pieceBytes) {
		w.extend()
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *pacedWriter) FlushError() error {
	w.extend()
	return w.control.Flush()
}

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
