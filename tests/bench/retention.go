package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/bench/load"
)

// retentionCost measures real flows on new gateways.
func (b *bench) retentionCost(ledgerSecs, rounds int, loop load.Loop) error {
	on, off := shape{nodes: 1, replicas: 1, ledgerSecs: ledgerSecs}, shape{nodes: 1, replicas: 1}
	rate := func(s shape) trial {
		return func() (float64, error) {
			result, err := b.flows(s, market{agents: bidders}, loop)
			return result.Rate, err
		}
	}
	rates, err := interleave(rounds, rate(on), rate(off))
	if err != nil {
		return err
	}
	compare("throughput with the archive and trimming, against neither", "flows/s", rates[0], rates[1], target{})
	return b.archiveRandomFlows(on, loop)
}

// archiveRandomFlows gives each flow a payload of its own, since copies of one run would compress to almost nothing.
func (b *bench) archiveRandomFlows(s shape, loop load.Loop) error {
	g, err := b.prepare(s)
	if err != nil {
		return err
	}
	var flows atomic.Int64
	if err := b.scoped(func() error {
		if err := g.boot(); err != nil {
			return err
		}
		w, err := g.workload(market{agents: bidders, concurrency: loop.Concurrency})
		if err != nil {
			return err
		}
		_, err = loop.Run(b.ctx, func(ctx context.Context, _ int) error {
			random := make([]byte, payloadBytes*3/4)
			_, _ = rand.Read(random) // documented never to fail
			input := &remitv1.Json{Text: `{"text":"` + base64.StdEncoding.EncodeToString(random) + `"}`}
			flows.Add(1)
			_, err := complete(ctx, w.submitters[0], &remitv1.RunRequest{Flow: w.request.Flow, Input: input})
			return err
		})
		return err
	}); err != nil {
		return err
	}
	segments, _ := bytesIn(filepath.Join(g.archive(), "ledger")) // a short ledger has none
	tails, err := bytesIn(filepath.Join(g.archive(), "tail"))
	if err == nil {
		report("the archive's commits for each flow with a random payload", "bytes", (segments+tails)/float64(flows.Load()), target{})
	}
	return err
}

// archiveLag gives monitoring's own figure, in seconds.
func (g *gateway) archiveLag() (float64, error) {
	request, err := http.NewRequestWithContext(g.ctx, http.MethodGet, "http://"+g.monitoring+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "remit_archive_lag_seconds") {
			return strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		}
	}
	return 0, errors.Join(err, errors.New("monitoring has no metric of the archive's lag"))
}
