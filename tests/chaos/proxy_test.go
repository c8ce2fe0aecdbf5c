//go:build linux

package chaos_test

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/process"
)

// target is where one of the test's processes listens, if it is running.
type target struct{ atomic.Pointer[string] }

// proxy gives processes that restart on new ports one lasting address, and takes them in turn.
type proxy struct {
	address string
	targets []*target
	turn    atomic.Int64
	// cut, while locked, holds all bytes back and closes nothing, as a network that drops packets does.
	cut sync.RWMutex
}

func newProxy(t *testing.T, targets ...*target) *proxy {
	listener := must.Get(net.Listen("tcp", process.FreePort))
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{address: listener.Addr().String(), targets: targets}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go p.serve(near)
		}
	}()
	return p
}

func (p *proxy) serve(near net.Conn) {
	defer near.Close()
	first := int(p.turn.Add(1))
	for i := range p.targets {
		address := p.targets[(first+i)%len(p.targets)].Load()
		if address == nil {
			continue
		}
		if far, err := net.Dial("tcp", *address); err == nil {
			go p.carry(near, far)
			p.carry(far, near)
			return
		}
	}
}

func (p *proxy) carry(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(gated{to, &p.cut}, from) // either end may be killed
}

type gated struct {
	io.Writer
	cut *sync.RWMutex
}

func (g gated) Write(data []byte) (int, error) {
	g.cut.RLock()
	g.cut.RUnlock() //nolint:staticcheck,gocritic // it only waits; a blocked write must not delay a cut
	return g.Writer.Write(data)
}
