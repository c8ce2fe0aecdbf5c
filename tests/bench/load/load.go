// Package load is the closed loop that drives Remit and its peers alike.
package load

import (
	"context"
	"errors"
	"flag"
	"slices"
	"sync"
	"time"
)

// ErrNoCalls means that the measured time was too short for this machine.
var ErrNoCalls = errors.New("no call ended within the measured time")

// Loop keeps some calls in flight, and times those that end in its window.
type Loop struct {
	Concurrency      int
	Warmup, Duration time.Duration
}

// Flags gives a loop that the command line sets.
func Flags(flags *flag.FlagSet, duration time.Duration) *Loop {
	l := &Loop{}
	flags.IntVar(&l.Concurrency, "concurrency", 64, "calls in flight")
	flags.DurationVar(&l.Duration, "duration", duration, "measured time")
	flags.DurationVar(&l.Warmup, "warmup", 2*time.Second, "unmeasured time before it")
	return l
}

// Result is what a loop measured.
type Result struct {
	Concurrency int     `json:"concurrency"`
	Seconds     float64 `json:"seconds"`
	Count       int     `json:"flows"`
	Rate        float64 `json:"flows_per_s"`
	P50         float64 `json:"p50_ms"`
	P99         float64 `json:"p99_ms"`
}

// Run stops at the first call that fails.
func (l Loop) Run(ctx context.Context, call func(ctx context.Context, worker int) error) (Result, error) {
	if l.Concurrency < 1 || l.Duration <= 0 {
		return Result{}, errors.New("-concurrency and -duration must be above zero")
	}
	from := time.Now().Add(l.Warmup)
	until := from.Add(l.Duration)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer time.AfterFunc(time.Until(until)+time.Minute, func() { fail(errors.New("a call hung")) }).Stop()

	var workers sync.WaitGroup
	samples := make([][]float64, l.Concurrency)
	for worker := range l.Concurrency {
		workers.Go(func() {
			for began := time.Now(); began.Before(until) && ctx.Err() == nil; began = time.Now() {
				if err := call(ctx, worker); err != nil {
					fail(err)
				} else if ended := time.Now(); ended.After(from) && ended.Before(until) {
					samples[worker] = append(samples[worker], Milliseconds(ended.Sub(began)))
				}
			}
		})
	}
	workers.Wait()
	times := slices.Concat(samples...)
	if len(times) == 0 {
		fail(ErrNoCalls)
	}
	seconds := l.Duration.Seconds()
	return Result{l.Concurrency, seconds, len(times), float64(len(times)) / seconds, Percentile(times, 50), Percentile(times, 99)}, context.Cause(ctx)
}

// Milliseconds keeps a duration's microseconds.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// Percentile gives the least value that more than p in 100 do not exceed, or 0 of none.
func Percentile(values []float64, p int) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[min(len(values)*p/100, len(values)-1)]
}
