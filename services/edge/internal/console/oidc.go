package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/fault"
	"github.com/remit/remit/internal/hint"
	"github.com/remit/remit/internal/secret"
)

const (
	// verifierCookie holds the PKCE verifier while the person is at the provider.
	verifierCookie = "remit_verifier"
	verifierSecs   = 600

	providerTimeout = 10 * time.Second
	// providerCalls bounds what callers who are not signed in can have this edge ask at once.
	providerCalls = 16
)

var (
	errNoProvider  = fault.Conflict("OIDC_NOT_CONFIGURED", "this gateway has no oidc.client_id")
	errUnreachable = fault.Unavailable("the identity provider is unavailable; try again")
	errState       = fault.New(codes.Unauthenticated, "STATE_MISMATCH", "this sign-in was not begun in this browser, or took too long; try again")
)

// provider runs the authorization-code flow with PKCE, as a public client. It
// only fetches the ID token: authority checks that, as it does any other.
type provider struct {
	config config.OIDC
	calls  chan struct{}
	known  atomic.Pointer[oauth2.Config]
}

func newProvider(cfg config.OIDC) *provider {
	if cfg.ClientID == "" {
		return nil
	}
	return &provider{config: cfg, calls: make(chan struct{}, providerCalls)}
}

// beginOIDC gives the provider's page to go to.
func (c *Console) beginOIDC(w http.ResponseWriter, r *http.Request) (any, error) {
	verifier, reply := oauth2.GenerateVerifier(), map[string]string{}
	return reply, c.provider.use(r, func(_ context.Context, client oauth2.Config) error {
		setCookie(w, r, verifierCookie, verifier, verifierSecs)
		reply["url"] = client.AuthCodeURL(stateOf(verifier), oauth2.S256ChallengeOption(verifier))
		return nil
	})
}

func (c *Console) finishOIDC(w http.ResponseWriter, r *http.Request, given proof) (secret.Text, error) {
	verifier := cookie(r, verifierCookie)
	if verifier == "" || given.State != stateOf(verifier) {
		return "", errState
	}
	setCookie(w, r, verifierCookie, "", -1)
	var identity string
	err := c.provider.use(r, func(ctx context.Context, client oauth2.Config) error {
		tokens, err := client.Exchange(ctx, given.Code, oauth2.VerifierOption(verifier))
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode != "" {
			return fault.New(codes.Unauthenticated, "CODE_REFUSED", "the identity provider refused the sign-in: "+hint.Quote(refusal.ErrorCode))
		}
		if err != nil {
			return errUnreachable
		}
		identity, _ = tokens.Extra("id_token").(string)
		return nil
	})
	return secret.Text(identity), err
}

// stateOf ties the provider's answer to the browser that holds the verifier.
func stateOf(verifier string) string { return oauth2.S256ChallengeFromVerifier("state " + verifier) }

// use runs do with a client that returns to the page which sent r. The provider admits only the addresses registered with it.
func (p *provider) use(r *http.Request, do func(context.Context, oauth2.Config) error) error {
	if p == nil {
		return errNoProvider
	}
	select {
	case p.calls <- struct{}{}:
		defer func() { <-p.calls }()
	default:
		return errUnreachable
	}
	ctx, cancel := context.WithTimeout(r.Context(), providerTimeout)
	defer cancel()
	if p.known.Load() == nil && p.discover(ctx) != nil {
		return errUnreachable
	}
	client := *p.known.Load()
	client.RedirectURL = r.Header.Get("Origin") + home
	return do(ctx, client)
}

func (p *provider) discover(ctx context.Context) error {
	found, err := oidc.NewProvider(ctx, p.config.Issuer)
	if err != nil {
		return err
	}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	if err := found.Claims(&offered); err != nil {
		return err
	}
	client := &oauth2.Config{ClientID: p.config.ClientID, Endpoint: found.Endpoint(), Scopes: []string{oidc.ScopeOpenID, "email", "profile"}}
	client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	if slices.Contains(offered.Scopes, "groups") { // some providers need it, and others refuse it
		client.Scopes = append(client.Scopes, "groups")
	}
	p.known.Store(client)
	return nil
}
