package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit/remit/internal/app/cli"
	"github.com/remit/remit/internal/platform/natsd"
)

// The program doubles as each server that it measures, so there is nothing else to build.
const (
	roleVariable    = "BENCH_ROLE"
	profileVariable = "BENCH_PROFILE"

	remitRole, natsRole, upstreamRole, floodToolsRole = "remit", "nats", "upstream", "flood-tools"
)

func play(role string) int {
	go func() { // so that no child outlives a driver that was killed
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	finish, err := profile(os.Getenv(profileVariable))
	if err == nil {
		defer finish()
		if role == remitRole {
			return cli.Main()
		}
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		err = map[string]func(context.Context) error{natsRole: serveNATS, upstreamRole: serveUpstream, floodToolsRole: serveFloodTools}[role](ctx)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %s: %v\n", role, err)
		return 1
	}
	return 0
}

// profile covers the process until finish is called. With no path it does nothing.
func profile(path string) (finish func(), err error) {
	if path == "" {
		return func() {}, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	cpu, cpuErr := os.Create(path + ".cpu")
	heap, heapErr := os.Create(path + ".heap")
	if err := errors.Join(cpuErr, heapErr); err != nil {
		return nil, err
	}
	return func() {
		pprof.StopCPUProfile()
		if err := errors.Join(pprof.WriteHeapProfile(heap), heap.Close(), cpu.Close()); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
		}
	}, pprof.StartCPUProfile(cpu)
}

// node is a NATS server's settings.
type node struct {
	Dir      string
	Unsynced bool
	// RoutePort and Routes are set in a cluster.
	RoutePort int
	Routes    string
}

func serveNATS(ctx context.Context) error {
	var n node
	if err := json.Unmarshal([]byte(os.Args[1]), &n); err != nil {
		return err
	}
	options := natsd.Options(n.Dir)
	options.ServerName, options.SyncAlways = filepath.Base(n.Dir), !n.Unsynced
	options.DontListen, options.Host, options.Port = false, "127.0.0.1", server.RANDOM_PORT
	if n.Routes != "" {
		options.Cluster, options.Routes = server.ClusterOpts{Name: "bench", Host: "127.0.0.1", Port: n.RoutePort}, server.RoutesFromStr(n.Routes)
	}
	running, err := natsd.Start(options)
	if err != nil {
		return err
	}
	defer running.Stop()
	show(map[string]string{"url": running.ClientURL()})
	<-ctx.Done()
	return nil
}
