package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/remit/remit/tests/bench/load"
)

// figure is one line of output. Its target is for the ratio, if it has one, or else for the value.
type figure struct {
	Measure string  `json:"measure"`
	Unit    string  `json:"unit"`
	Value   float64 `json:"value"`
	Against float64 `json:"against,omitempty"`
	Ratio   float64 `json:"ratio,omitempty"`
	// Difference is given for memory, where a large fixed part flatters the ratio.
	Difference *float64 `json:"difference,omitempty"`
	Target     string   `json:"target,omitempty"`
	Met        *bool    `json:"met,omitempty"`
}

// The zero target is for a figure that is only reported.
type target struct {
	text  string
	holds func(float64) bool
}

func atMost(limit float64) target {
	return target{fmt.Sprint("at most ", limit), func(v float64) bool { return v <= limit }}
}

func atLeast(limit float64) target {
	return target{fmt.Sprint("at least ", limit), func(v float64) bool { return v >= limit }}
}

func nearOne(by float64) target {
	return target{fmt.Sprintf("within %g%% of 1", 100*by), func(v float64) bool { return math.Abs(v-1) <= by }}
}

func report(measure, unit string, value float64, t target) {
	figure{Measure: measure, Unit: unit, Value: round(value)}.judge(value, t)
}

func compare(measure, unit string, value, against float64, t target) {
	f := figure{Measure: measure, Unit: unit, Value: round(value), Against: round(against), Ratio: round(value / against)}
	if unit == "MiB" {
		f.Difference = new(round(value - against))
	}
	f.judge(value/against, t)
}

func (f figure) judge(value float64, t target) {
	if t.holds != nil {
		f.Target, f.Met = t.text, new(t.holds(value))
	}
	show(f)
}

func show(value any) {
	if err := json.NewEncoder(os.Stdout).Encode(value); err != nil {
		fmt.Fprintf(os.Stderr, "bench: cannot print %+v: %v\n", value, err)
	}
}

func round(value float64) float64 { return math.Round(value*1000) / 1000 }

func median(values []float64) float64 { return load.Percentile(values, 50) }

// A trial measures one thing once.
type trial func() (float64, error)

// timed measures a call in milliseconds.
func timed(call func() error) trial {
	return func() (float64, error) {
		began := time.Now()
		err := call()
		return load.Milliseconds(time.Since(began)), err
	}
}

// interleave takes turns between trials, so that a machine that drifts slows them all. It gives each one's median.
func interleave(rounds int, trials ...trial) ([]float64, error) {
	values := make([][]float64, len(trials))
	for round := range rounds {
		for turn := range trials {
			i := (round + turn) % len(trials)
			value, err := trials[i]()
			if err != nil {
				return nil, err
			}
			values[i] = append(values[i], value)
		}
	}
	var medians []float64
	for _, all := range values {
		medians = append(medians, median(all))
	}
	return medians, nil
}
