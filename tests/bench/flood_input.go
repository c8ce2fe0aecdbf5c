package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/remitv1"
)

func init() {
	floodings["slow-pattern"] = flooding{pour: slowPatterns}
	floodings["patterns"] = flooding{pour: largeRequests(func(f *flooder) (string, string) {
		return schemaOf(f.scaled(20_000), `"p%d":{"pattern":"^[a-z]{1,1000}%[1]d$"}`), `{}`
	})}
	floodings["properties"] = flooding{pour: largeRequests(func(f *flooder) (string, string) {
		return schemaOf(f.scaled(60_000), `"p%d":{"type":"string"}`), `{"p1":"a"}`
	})}
	floodings["empty-items"] = flooding{pour: largeRequests(func(f *flooder) (string, string) {
		return `{"properties":{"items":{"items":{"type":"object"}}}}`, `{"items":[` + strings.Repeat("{},", f.scaled(10_000_000)) + `{}]}`
	})}
	floodings["distinct-items"] = flooding{pour: largeRequests(func(f *flooder) (string, string) {
		input := []byte(`{"items":[`)
		for i := range f.scaled(2_200_000) {
			input = fmt.Appendf(input, `{"n":%d},`, i)
		}
		return `{"properties":{"items":{"items":{"required":["n"]}}}}`, string(input) + `{"n":0}]}`
	})}
}

func schemaOf(properties int, format string) string {
	all := make([]string, properties)
	for i := range all {
		all[i] = fmt.Sprintf(format, i)
	}
	return `{"properties":{` + strings.Join(all, ",") + `}}`
}

// largeRequests submits eight runs with an input_schema and an input, two at once.
func largeRequests(build func(*flooder) (schema, input string)) func(context.Context, *flooder) error {
	return func(ctx context.Context, f *flooder) error {
		schema, input := build(f)
		request := &remitv1.RunRequest{
			Spec:  &remitv1.FlowSpec{Name: "large", InputSchema: &remitv1.Json{Text: schema}, Tasks: []*remitv1.TaskSpec{{Id: "none", When: "size(input) < 0"}}},
			Input: &remitv1.Json{Text: input},
		}
		return f.repeat(ctx, 8, 2, func(ctx context.Context) error {
			_, err := f.client.RunFlow(ctx, request)
			return err
		})
	}
}

// slowPatterns submits runs whose 7 MB output must match a pattern that tries a thousand ways at each byte.
func slowPatterns(ctx context.Context, f *flooder) error {
	const slow = "[a-z]{1000}!"
	hired, err := f.operator().CreateEntity(ctx, &remitv1.CreateEntityRequest{
		Namespace: floodNamespace, Name: "writer", Kind: "agent", Scope: &remitv1.Scope{Actions: []string{"bid"}},
	})
	if err != nil {
		return err
	}
	writer := agent.Agent{Client: f.client.WithToken(hired.Token), Handle: echo, Standing: &agent.Bid{}, Log: slog.New(slog.DiscardHandler)}
	working, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- writer.Run(working) }()
	text := &remitv1.Json{Text: `{"text":"` + strings.Repeat("a", f.scaled(7<<20)) + `"}`}
	for _, task := range []*remitv1.TaskSpec{
		{OutputSchema: &remitv1.Json{Text: `{"properties":{"text":{"pattern":"` + slow + `"}}}`}},
		{Checks: []string{`output.text.matches("` + slow + `")`}},
	} {
		if err := f.repeat(ctx, 3, 1, func(ctx context.Context) error {
			_, err := f.client.RunTask(ctx, &remitv1.RunRequest{Task: task, Input: text})
			return err
		}); err != nil {
			return err
		}
	}
	if err := <-ended; !over(ctx) {
		return err
	}
	return nil
}
