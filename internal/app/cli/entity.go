package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/pkg/remitv1"
)

const needsAdmin = "see `remit entity list`; this takes the action admin, over a scope that covers the entity's"

func (a *app) entityCommand() *cobra.Command {
	return group("entity", "Register people, agents and services",
		a.entityCreateCommand(), a.entityListCommand(), a.entityUpdateCommand(), a.entityRotateCommand(), a.entityReissueCommand(), a.entityDeleteCommand())
}

func (a *app) entityCreateCommand() *cobra.Command {
	cmd := asAuditor(&cobra.Command{
		Use: "create NAME", Aliases: []string{"add"},
		Short: "Register an entity and print its token",
		Long:  "The entity holds only what the flags give it, which must be within your own scope.",
		Example: `  remit entity create sales-director --kind human --action verify
  remit entity create health-scorer --kind agent --action bid --capability accounts.score
  remit entity create reporter --kind service --action call --tool "query_* where args.region == 'EMEA'"`,
		Args: exactly("NAME"),
	})
	kind := cmd.Flags().String("kind", "", "human, agent or service")
	choices(cmd, "kind", "human", "agent", "service")
	_ = cmd.MarkFlagRequired("kind")
	scope, expire, saved := scopeFlags(cmd), expireFlag(cmd, "the entity"), saveTokenFlag(cmd)
	return calling(cmd, func(ctx context.Context, gateway remote, args []string) error {
		granted, err := scope()
		if err != nil {
			return err
		}
		if err := saved.prepare(); err != nil {
			return err
		}
		request := &remitv1.CreateEntityRequest{Name: args[0], Kind: strings.ToLower(*kind), Scope: granted, Namespace: gateway.Namespace, ExpireSecs: expire()}
		if gateway.everywhere { // an older gateway refuses the field
			request.AllNamespaces = new(true)
		}
		made, err := gateway.CreateEntity(ctx, request)
		if err != nil && gateway.everywhere {
			return ifNotFound(err, "only the operator's own token registers an auditor of every namespace")
		}
		if err != nil {
			return ifNotFound(err, "registering takes the action admin; see `remit whoami`")
		}
		return a.credential(made, saved, "Registered "+made.Name)
	})
}

func (a *app) entityListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the entities", Example: "  remit entity list", Args: exactly()}
	return calling(everywhere(cmd), func(ctx context.Context, gateway remote, _ []string) error {
		reply, err := allPages(ctx, gateway.ListEntities, &remitv1.ListEntitiesRequest{Namespace: gateway.Namespace, AllNamespaces: gateway.everywhere})
		if err != nil {
			return ifNotFound(err, "listing entities takes the action admin; see `remit whoami`")
		}
		rows := [][]string{{"NAME", "KIND", "GRANT", "EXPIRES", "REGISTERED", "BY", "SCOPE"}}
		for _, e := range reply.Entities {
			rows = append(rows, []string{e.Name, e.Kind, e.GrantId, when(e.ExpiresAt), when(e.RegisteredAt), e.RegisteredBy, scopeLine(e.Scope)})
		}
		return a.list(reply, withNamespaces(gateway, rows, reply.Entities), "No entities. Register one with `remit entity create`.")
	})
}

func (a *app) entityUpdateCommand() *cobra.Command {
	cmd := namespaced(&cobra.Command{
		Use: "update NAME", Short: "Replace an entity's scope, and keep its token",
		Long: `The flags give the whole new scope, which must be within your own. It binds the
entity's derived tokens, runs and envelopes at once.`,
		Example: "  remit entity update reporter --action call --tool query_deals\n  remit entity update reporter --scope '{}'",
		Args:    exactly("NAME"), ValidArgsFunction: complete(offerEntities),
	})
	scope, expected := scopeFlags(cmd), expectFlag(cmd)
	return calling(cmd, func(ctx context.Context, gateway remote, args []string) error {
		granted, err := scope()
		if err != nil {
			return err
		}
		if scopeLine(granted) == "" && cmd.Flags().Lookup("scope").Value.String() == "" {
			return invalid("give the whole new scope with flags such as --action; to take everything away, use --scope '{}'")
		}
		updated, err := gateway.UpdateEntity(ctx, &remitv1.UpdateEntityRequest{
			Name: args[0], Scope: granted, Namespace: gateway.Namespace, ExpectedVersion: expected(),
		})
		if err != nil {
			return ifNotFound(err, needsAdmin)
		}
		return a.show(updated, "%s now holds %s.", updated.Name, cmp.Or(scopeLine(updated.Scope), "nothing"))
	})
}

func (a *app) entityRotateCommand() *cobra.Command {
	cmd := namespaced(&cobra.Command{
		Use: "rotate NAME", Short: "Replace an entity's token, and keep its grant",
		Example: "  remit entity rotate health-scorer\n  remit entity rotate health-scorer --grace 10m --save-token scorer.token",
		Args:    exactly("NAME"), ValidArgsFunction: complete(offerEntities),
	})
	grace := cmd.Flags().Duration("grace", 0, "let the old token go on working for this `DURATION`, up to 168h")
	saved := saveTokenFlag(cmd)
	return calling(cmd, func(ctx context.Context, gateway remote, args []string) error {
		if err := saved.prepare(); err != nil {
			return err
		}
		made, err := gateway.RotateEntity(ctx, &remitv1.RotateEntityRequest{Name: args[0], Namespace: gateway.Namespace, GraceSecs: grace.Seconds()})
		if err != nil {
			return ifNotFound(err, needsAdmin)
		}
		if *grace > 0 {
			a.say("The old token works for %s more.", *grace)
		}
		return a.credential(made, saved, "Replaced the token of "+made.Name)
	})
}

func (a *app) entityDeleteCommand() *cobra.Command {
	cmd := namespaced(&cobra.Command{
		Use: "delete NAME", Aliases: []string{"rm"}, Short: "Revoke an entity, with everything that it holds or has delegated",
		Example: "  remit entity delete health-scorer", Args: exactly("NAME"), ValidArgsFunction: complete(offerEntities),
	})
	confirm := a.confirmFlag(cmd)
	return calling(cmd, func(ctx context.Context, gateway remote, args []string) error {
		if err := confirm(ctx, "Revoke "+args[0]+", with its tokens, runs and envelopes?"); err != nil {
			return err
		}
		revoked, err := gateway.DeleteEntity(ctx, &remitv1.DeleteEntityRequest{Name: args[0], Namespace: gateway.Namespace})
		if err != nil {
			return ifNotFound(err, needsAdmin)
		}
		return a.show(revoked, "Revoked %s.", args[0])
	})
}

func (a *app) tokenCommand() *cobra.Command {
	cmd := namespaced(&cobra.Command{
		Use: "create", Aliases: []string{"derive"},
		Short:   "Derive a narrower token from yours and print it",
		Long:    "The token holds only what the flags give it, and ends when yours does.\nEnd it sooner with \"remit revoke\" and its grant's id.",
		Example: "  remit token create --action run --flow 'sf-*' --expire 1h",
		Args:    exactly(),
	})
	scope, expire, saved := scopeFlags(cmd), expireFlag(cmd, "the token"), saveTokenFlag(cmd)
	return group("token", "Derive narrower tokens", calling(cmd, func(ctx context.Context, gateway remote, _ []string) error {
		granted, err := scope()
		if err != nil {
			return err
		}
		if err := saved.prepare(); err != nil {
			return err
		}
		made, err := gateway.DeriveToken(ctx, &remitv1.DeriveTokenRequest{Scope: granted, Namespace: gateway.Namespace, ExpireSecs: expire()})
		if err != nil {
			return err
		}
		return a.credential(made, saved, "Derived a token")
	}))
}
