package admission

import (
	"crypto/sha256"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/platform/config"
)

// maxTracked bounds the tokens, and the entities, whose allowance is tracked.
// The least recently used is forgotten first, and by then its allowance is full anyway.
const maxTracked = 1 << 16

// rates holds the allowances of tokens that have resolved. No other gets an entry.
type rates struct {
	limits   config.Limits
	tokens   *lru.Cache[string, *allowance]
	entities *lru.Cache[string, *rate.Limiter]
}

// allowance is what one token may spend.
type allowance struct {
	key           string
	holder        turns.Holder // its entity
	token, entity *rate.Limiter
	// admin is as of the token's last resolution.
	admin atomic.Bool
}

func newRates(limits config.Limits) *rates {
	r := &rates{limits: limits}
	r.tokens, _ = lru.New[string, *allowance](maxTracked) // fails only for a size below 1
	r.entities, _ = lru.New[string, *rate.Limiter](maxTracked)
	return r
}

// keyOf identifies a token without keeping it in memory.
func keyOf(bearer string) string {
	sum := sha256.Sum256([]byte(bearer))
	return string(sum[:])
}

func (r *rates) find(key string) *allowance {
	found, ok := r.tokens.Get(key)
	if ok {
		r.entities.Get(found.holder.Member) // keeps the entity as recent as its token
	}
	return found
}

func (r *rates) forget(key string) { r.tokens.Remove(key) }

func (r *rates) learn(key string, holder turns.Holder) *allowance {
	entity := keep(r.entities, holder.Member, newLimiter(r.limits.EntityRate))
	return keep(r.tokens, key, &allowance{key: key, holder: holder, token: newLimiter(r.limits.TokenRate), entity: entity})
}

// keep adds a value unless another request got there first.
func keep[V any](cache *lru.Cache[string, V], key string, fresh V) V {
	if held, ok, _ := cache.PeekOrAdd(key, fresh); ok {
		return held
	}
	return fresh
}

func newLimiter(perSecond float64) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), int(min(max(2*perSecond, 1), math.MaxInt32)))
}

// spend takes one request from a limiter, or says when there will be one.
func spend(limiter *rate.Limiter, whose string) error {
	now := time.Now()
	if limiter.AllowN(now, 1) {
		return nil
	}
	perSecond := float64(limiter.Limit())
	after := time.Duration((1 - limiter.TokensAt(now)) / perSecond * float64(time.Second))
	return fault.RateLimited(max(after, time.Millisecond), fmt.Sprintf("past the limit of %g requests a second for %s", perSecond, whose))
}
