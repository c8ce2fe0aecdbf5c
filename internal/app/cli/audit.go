package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/base/durable"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/pkg/remitv1"
)

const (
	needsAudit = "this takes the action audit; see `remit whoami`"
	// noteBytes bounds a file that holds a key or a checkpoint.
	noteBytes = 1 << 20
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Search the record, follow it, export it, and check it offline",
		a.auditPartCommand("key", "Print the public key that verifies the record", (*remitv1.Checkpoint).GetKey),
		a.auditPartCommand("checkpoint", "Print a signed checkpoint, to check later exports against", (*remitv1.Checkpoint).GetCheckpoint),
		a.auditSearchCommand(), a.auditTailCommand(), a.auditExportCommand(), a.auditVerifyCommand(), a.auditCheckCommand())
}

func (a *app) auditPartCommand(name, short string, part func(*remitv1.Checkpoint) string) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: "  remit audit " + name + " > " + name + ".txt", Args: exactly()}
	return calling(cmd, func(ctx context.Context, gateway remote, _ []string) error {
		reply, err := gateway.GetCheckpoint(ctx, &remitv1.GetCheckpointRequest{})
		if err != nil {
			return ifNotFound(err, needsAudit)
		}
		return a.show(reply, "%s", strings.TrimSpace(part(reply)))
	})
}

func (a *app) auditExportCommand() *cobra.Command {
	cmd := namespaced(&cobra.Command{
		Use: "export", Short: "Save the record, or one run's part of it",
		Long: `Saves the record as JSON lines. The operator gets all of it. An auditor whose
scope covers every flow gets its own namespace. It has digests and, unless you
add --arguments, no payloads.`,
		Example: `  remit audit export --out record.jsonl
  remit audit export --run "$RUN" --checkpoint checkpoint.txt --out run.jsonl`,
		Args: exactly(),
	})
	out := cmd.Flags().StringP("out", "o", "-", "the `FILE` to write, or - for standard output")
	run := cmd.Flags().String("run", "", "only the run with this `ID`, and the grants and revocations that it depended on")
	held := cmd.Flags().String("checkpoint", "", "add a proof that the record extends the older checkpoint in this `FILE`")
	arguments := cmd.Flags().Bool("arguments", false, "add the arguments of each tool call, which verify checks against their digests")
	return calling(cmd, func(ctx context.Context, gateway remote, _ []string) error {
		if cmd.Flags().Changed("run") && *run == "" { // a script's unset variable must not export everything
			return invalid("--run must not be empty")
		}
		since, err := readCheckpoint(cmd, *held, audit.ParseUnverified)
		if err != nil {
			return err
		}
		commits, save := 0, durable.Stream
		if *out == "-" {
			save = func(_ string, fill func(io.Writer) error) error { return fill(a.out) }
		}
		err = save(*out, func(w io.Writer) error {
			request := &remitv1.ExportAuditRequest{Run: *run, Namespace: gateway.Namespace, Since: uint64(since.Size), Arguments: *arguments}
			stream, err := gateway.ExportAudit(ctx, request)
			for err == nil {
				var line *remitv1.Json
				if line, err = stream.Recv(); errors.Is(err, io.EOF) {
					return nil
				} else if err == nil {
					if _, err = io.WriteString(w, line.Text+"\n"); audit.IsCommit(line.Text) {
						commits++
					}
				}
			}
			return err
		})
		if err != nil || *out == "-" {
			return ifNotFound(err, "this takes the action audit over the run's flow or, without --run, over every flow; see `remit whoami`")
		}
		return a.show(map[string]any{"file": *out, "commits": commits}, "Saved %d commits in %s.", commits, *out)
	})
}

// readCheckpoint gives the zero Checkpoint if --checkpoint is not given. An empty value is an error, and does not skip the check.
func readCheckpoint(cmd *cobra.Command, path string, parse func(string) (audit.Checkpoint, error)) (audit.Checkpoint, error) {
	if !cmd.Flags().Changed("checkpoint") {
		return audit.Checkpoint{}, nil
	}
	saved, err := readFile(path, noteBytes)
	if err != nil {
		return audit.Checkpoint{}, invalid("--checkpoint: %w", err)
	}
	held, err := parse(string(saved))
	if err != nil {
		return held, invalid("--checkpoint %s: %w", path, err)
	}
	return held, nil
}
