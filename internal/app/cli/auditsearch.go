package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/app/cli/runview"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/terminal"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/pkg/remitv1"
)

// shownArgumentBytes is where a line cuts a call's arguments off. --json has them whole.
const shownArgumentBytes = 1 << 10

func (a *app) auditSearchCommand() *cobra.Command {
	cmd := namespaced(&cobra.Command{
		Use: "search", Short: "Find events, with their arguments and their chain of authority",
		Long: `Prints the events that pass every filter, oldest first. A TIME is a local date
(2026-03-01), a time in RFC 3339 (2026-03-01T09:00:00Z) or an age (90m, 24h, 7d).`,
		Example: `  remit audit search --where 'string(args.customer) == "42"'
  remit audit search --tool refund --type TOOL_CALLED --since 24h`,
		Args: exactly(),
	})
	filters := auditFilters(cmd)
	reported := cmd.Flags().String("reported", "", "only calls that the rule or budget with this `ID` reported; it may end in *")
	most := cmd.Flags().Uint("limit", 100, "print at most `N`; 0 means all")
	return calling(cmd, func(ctx context.Context, gateway remote, _ []string) error {
		request, err := filters(gateway.Namespace)
		if err := cmp.Or(err, notEmpty(cmd, "reported")); err != nil {
			return err
		}
		request.Reported = *reported
		return ifNotFound(a.search(ctx, gateway, request, *most), "this takes the action audit and, with --run, over that run's flow; see `remit whoami`")
	})
}

// auditFilters adds the flags that search and tail share, and gives the function that reads them.
func auditFilters(cmd *cobra.Command) func(namespace string) (*remitv1.SearchAuditRequest, error) {
	request, flags := &remitv1.SearchAuditRequest{}, cmd.Flags()
	types := flags.StringSlice("type", nil, "only events of this `TYPE`, such as TOOL_CALLED; repeat it for more")
	flags.StringVar(&request.Tool, "tool", "", "only calls of the tool with this `NAME`, which may end in *")
	flags.StringVar(&request.Actor, "actor", "", "only what the entity with this `NAME` did")
	flags.StringVar(&request.Run, "run", "", "only the run with this `ID`")
	flags.StringVar(&request.Where, "where", "", "only calls whose args pass this `CEL`")
	since, until := flags.String("since", "", "only events at or after this `TIME`"), flags.String("until", "", "only events before this `TIME`")
	return func(namespace string) (_ *remitv1.SearchAuditRequest, err error) {
		if err := notEmpty(cmd, "tool", "actor", "run", "where", "since", "until"); err != nil {
			return nil, err
		}
		request.Namespace, request.Type = namespace, strings.Join(*types, ",")
		if request.Since, err = pastTime("--since", *since); err != nil {
			return nil, err
		}
		request.Until, err = pastTime("--until", *until)
		return request, err
	}
}

// notEmpty refuses a flag that is given with no value, since a script's unset variable must not match everything.
func notEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if cmd.Flags().Changed(name) && cmd.Flags().Lookup(name).Value.String() == "" {
			return invalid("--%s must not be empty", name)
		}
	}
	return nil
}

// search prints each page as it comes. Under --json, it prints them all as one reply.
func (a *app) search(ctx context.Context, gateway remote, request *remitv1.SearchAuditRequest, most uint) error {
	all, found := &remitv1.SearchAuditResponse{}, uint(0)
	for more := true; more; more = all.NextPageToken != "" && (most == 0 || found < most) {
		if request.PageSize, request.PageToken = largestPage, all.NextPageToken; most > 0 {
			request.PageSize = uint32(min(most-found, largestPage))
		}
		reply, err := gateway.SearchAudit(ctx, request)
		if err != nil {
			return err
		}
		found, all.NextPageToken = found+uint(len(reply.Events)), reply.NextPageToken
		all.Unreadable, all.Unevaluated = all.Unreadable+reply.Unreadable, all.Unevaluated+reply.Unevaluated
		for _, event := range reply.Events {
			if a.json {
				all.Events = append(all.Events, event)
			} else if _, err := fmt.Fprintf(a.out, "%s  %s\n", when(event.Time), terminal.Line(eventLine(event))); err != nil {
				return err
			}
		}
	}
	if a.json {
		return writeJSON(a.out, all)
	}
	if found == 0 {
		a.say("No events match.")
	}
	if all.Unreadable > 0 {
		a.say("%s might match, but the arguments are erased or unreadable. Search without --where to see which.", counted(int(all.Unreadable), "call"))
	}
	if all.Unevaluated > 0 {
		a.say("The condition failed on %s, as it does where a field is missing or has another type.", counted(int(all.Unevaluated), "call"))
	}
	if all.NextPageToken != "" {
		a.say("There may be more: raise --limit.")
	}
	return nil
}

// eventLine puts a caller's own text last, so that none of it can pass for the chain of authority.
func eventLine(e *remitv1.Event) string {
	where := strings.TrimRight(e.Namespace+"/"+e.RunId+"."+e.Task, "/.")
	words := []string{where + ":", e.Actor, "[" + cmp.Or(audit.Chain(e.Authority), "the gateway") + "]", e.Type}
	if e.Detail != "" {
		words = append(words, e.Detail)
	}
	if e.Type == "TOOL_CALLED" && e.Outcome != "" && e.Outcome != "ok" {
		words = append(words, "("+e.Outcome+")")
	}
	if e.Cause != "" {
		words = append(words, "("+e.Cause+")")
	}
	if rules := runview.Allowance(e.RefusedBy); rules != "" {
		words = append(words, "under "+strconv.Quote(rules))
	}
	switch {
	case e.ArgumentsMissing != "":
		words = append(words, "(arguments "+strings.ReplaceAll(e.ArgumentsMissing, "_", " ")+")")
	case e.Arguments != nil:
		words = append(words, hint.Clip(e.Arguments.Text, shownArgumentBytes))
	case e.Reason != "":
		words = append(words, hint.Quote(e.Reason))
	}
	return strings.Join(words, " ")
}
