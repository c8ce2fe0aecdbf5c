//go:build linux

package limits_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

// holdsRate sends a burst, which must pass, and then three more, with the tokens in turn.
// It measures what it sent against the time that took, so a slow machine cannot fail it.
func (g *gateway) holdsRate(rate int, tokens []string, naming string) {
	const senders = 50
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
	defer web.CloseIdleConnections()
	var passed, refused atomic.Int64
	send := func(requests int) {
		var sending sync.WaitGroup
		for sender := range senders {
			sending.Go(func() {
				for i := sender; i < requests; i += senders {
					request := must.Get(http.NewRequestWithContext(g.ctx, http.MethodGet, g.url+"/whoami", nil))
					request.Header.Set("Authorization", "Bearer "+tokens[i%len(tokens)])
					response := must.Get(web.Do(request)) //nolint:bodyclose // once it is read
					reply := string(must.Get(io.ReadAll(response.Body)))
					_ = response.Body.Close()
					switch {
					case response.StatusCode == http.StatusOK:
						passed.Add(1)
					case response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") != "" && strings.Contains(reply, naming):
						refused.Add(1)
					default:
						g.Errorf("got %d %s", response.StatusCode, reply)
						return
					}
				}
			})
		}
		sending.Wait()
	}

	began, burst := time.Now(), 2*rate
	if send(burst - len(tokens)); refused.Load() > 0 { // deriving the tokens took the rest
		g.Errorf("%d requests within the burst were refused", refused.Load())
	}
	send(3 * burst)
	if allowed := float64(burst) + float64(rate)*time.Since(began).Seconds(); float64(passed.Load()) > allowed {
		g.Errorf("%d requests passed, and the limit allows %.0f", passed.Load(), allowed)
	} else if refused.Load() == 0 {
		g.Skipf("this machine did not send %d requests a second", rate)
	}
	g.peakedUnder(whileRefusing)
}

func (g *gateway) tokens(n int) (tokens []string) {
	scope := &remitv1.Scope{Actions: []string{"run"}}
	holder := g.entity("holder", scope)
	for range n {
		tokens = append(tokens, must.Get(holder.DeriveToken(g.ctx, &remitv1.DeriveTokenRequest{Scope: scope})).Token)
	}
	return tokens
}

func TestTheRateOfAToken(t *testing.T) {
	g := start(t, nil)
	g.holdsRate(200, g.tokens(1), "limit of 200 requests a second")
}

func TestTheRateOfAnEntity(t *testing.T) {
	g := start(t, nil)
	g.holdsRate(1000, g.tokens(25), "limit of 1000 requests a second")
}
