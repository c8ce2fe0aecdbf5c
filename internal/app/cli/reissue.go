package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/base/durable"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/terminal"
	"github.com/remit/remit/pkg/remitv1"
)

const readmits = "A lost commit may have revoked or narrowed any of these, and a new token lets it in again with the scope above."

func (a *app) entityReissueCommand() *cobra.Command {
	cmd := namespaced(&cobra.Command{
		Use: "reissue", Short: "Give a namespace's entities new tokens, after a restore has accepted a loss",
		Long: `Lists the entities that would get a token, asks, and saves each token as
NAME.token in a folder. Read the list: the ledger no longer knows whom the lost
commits revoked. Delete or narrow those first, or leave them out with --except.

It passes over you, people who sign in, and any entity whose file in the folder
already works. So if it is interrupted, run it again.`,
		Example: `  remit entity reissue -n support --tokens tokens --dry-run
  remit entity reissue -n support --tokens tokens --except mallory --yes`,
		Args: exactly(),
	})
	flags, tokens := cmd.Flags(), &newTokens{}
	flags.StringVar(&tokens.dir, "tokens", "", "save each token as NAME.token in this `FOLDER`")
	_ = cmd.MarkFlagRequired("tokens")
	except := flags.StringSlice("except", nil, "give the entity of this `NAME` no token")
	dryRun := flags.Bool("dry-run", false, "list who would get a token, and change nothing")
	confirm := a.confirmFlag(cmd)
	flags.Lookup("yes").Usage = "do not ask; away from a terminal, the command needs it"
	return calling(cmd, func(ctx context.Context, gateway remote, _ []string) error {
		if tokens.dir == "" { // a script's unset variable
			return invalid("--tokens: the folder's name is empty")
		}
		due, err := lackingTokens(ctx, gateway, tokens, *except)
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "KIND", "GRANT", "REGISTERED", "BY", "SCOPE"}}
		for _, e := range due {
			rows = append(rows, []string{e.Name, e.Kind, e.GrantId, when(e.RegisteredAt), e.RegisteredBy, scopeLine(e.Scope)})
		}
		if err := a.list(&remitv1.ListEntitiesResponse{Entities: due}, rows, "No entity needs a token."); err != nil || due == nil {
			return err
		}
		if a.say(readmits); *dryRun {
			return nil
		}
		if yes, _ := flags.GetBool("yes"); !yes && !terminal.Is(os.Stdin) {
			return &failure{errors.New("nothing was changed, since the list is not confirmed"), exitInvalid, "read it, and add --yes"}
		}
		if err := confirm(ctx, fmt.Sprintf("Issue %s in %s?", counted(len(due), "token"), due[0].Namespace)); err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(tokens.dir, 0o700), durable.Check(tokens.path(due[0].Name))); err != nil {
			return invalid("--tokens: %w", err)
		}
		for i, e := range due {
			if err := a.reissue(ctx, gateway, tokens, e); err != nil {
				why := classify(err)
				return &failure{fmt.Errorf("stopped at %s, after %d of %d: %w", e.Name, i, len(due), why.error), why.code,
					"run it again, which takes only those that are left"}
			}
		}
		return nil
	})
}

func (a *app) reissue(ctx context.Context, gateway remote, tokens *newTokens, e *remitv1.Entity) error {
	made, err := gateway.RotateEntity(ctx, &remitv1.RotateEntityRequest{Name: e.Name, Namespace: gateway.Namespace})
	if err != nil {
		return err
	}
	done := shownStep{Action: "reissue", Kind: "entity", Name: e.Name}
	note, err := tokens.deliver(&done, made.Token, a.json)
	if err != nil {
		return err
	}
	return a.show(map[string]any{"done": done}, "done: %s%s", e.Name, note)
}

// lackingTokens lists the entities to give a token.
func lackingTokens(ctx context.Context, gateway remote, tokens *newTokens, except []string) (due []*remitv1.Entity, err error) {
	caller, err := gateway.WhoAmI(ctx, &remitv1.WhoAmIRequest{})
	if err != nil {
		return nil, err
	}
	all, err := allPages(ctx, gateway.ListEntities, &remitv1.ListEntitiesRequest{Namespace: gateway.Namespace})
	if err != nil {
		return nil, ifNotFound(err, "this takes the action admin; see `remit whoami`")
	}
	var names []string
	files := map[string]string{}
	for _, e := range all.Entities {
		if names = append(names, e.Name); e.Issuer != "" || e.GrantId == caller.GrantId || slices.Contains(except, e.Name) {
			continue
		}
		if other, taken := files[strings.ToLower(e.Name)]; taken {
			return nil, invalid("%s and %s differ only in case, so some file systems would keep one token: leave one out with --except", other, e.Name)
		}
		files[strings.ToLower(e.Name)] = e.Name
		if has, err := hasToken(ctx, gateway, tokens.path(e.Name), e); err != nil {
			return nil, err
		} else if !has {
			due = append(due, e)
		}
	}
	for _, name := range except {
		if !slices.Contains(names, name) { // a misspelling would let the one who was meant back in
			return nil, invalid("--except: there is no entity %s%s", hint.Quote(name), hint.Suggest(name, names))
		}
	}
	return due, nil
}

// hasToken reports whether an entity's file works. It refuses a file that is not that entity's to replace.
func hasToken(ctx context.Context, gateway remote, path string, e *remitv1.Entity) (bool, error) {
	saved, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, invalid("--tokens: %w", err)
	case !strings.Contains(string(saved), "."+e.GrantId+"."):
		return false, invalid("%s is not a token of %s in %s; move it, or give another folder", path, e.Name, e.Namespace)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(saved), "\ufeff"))
	if _, err = gateway.WithToken(token).WhoAmI(ctx, &remitv1.WhoAmIRequest{}); status.Code(err) == codes.Unauthenticated {
		return false, nil
	}
	return err == nil, err
}
