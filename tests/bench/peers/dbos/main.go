// Dbos measures DBOS Transact on a workflow of three steps that pass a payload along.
// It is a library: the steps run in this process, and each is checkpointed in PostgreSQL.
package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/remit/remit/tests/bench/peers/internal/peer"
)

func stages(ctx dbos.Context, payload []byte) (_ []byte, err error) {
	for range peer.Stages {
		if payload, err = dbos.RunAsStep(ctx, func(context.Context) ([]byte, error) { return payload, nil }); err != nil {
			return nil, err
		}
	}
	return payload, nil
}

func main() {
	peer.Main("dbos", func(address string, log *slog.Logger) (peer.Flow, func(), error) {
		engine, err := dbos.NewContext(context.Background(), dbos.Config{DatabaseURL: address, AppName: "bench", Logger: log})
		if err != nil {
			return nil, nil, err
		}
		dbos.RegisterWorkflow(engine, stages)
		flow := func(_ context.Context, payload []byte) ([]byte, error) {
			started, err := dbos.RunWorkflow(engine, stages, payload)
			if err != nil {
				return nil, err
			}
			return started.GetResult()
		}
		return flow, func() { _ = dbos.Shutdown(engine, 5*time.Second) }, dbos.Launch(engine)
	})
}
