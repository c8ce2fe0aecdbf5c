package upstream

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/hint"
)

const (
	// shortestSecret keeps settings such as DEBUG=1 from blanking out a message.
	shortestSecret = 6
	problemBytes   = 1 << 10
)

// masksFor hides every part of a server's settings that may be a credential.
// Errors quote URLs, and servers quote what they were given.
func masksFor(cfg config.MCPServer) *strings.Replacer {
	secrets := append([]string{cfg.URL}, cfg.Args...)
	for _, value := range cfg.Env {
		secrets = append(secrets, value.Reveal())
	}
	for _, value := range cfg.Headers {
		secrets = append(secrets, value.Reveal())
	}
	if u, err := url.Parse(cfg.URL); err == nil {
		password, _ := u.User.Password()
		secrets = append(secrets, u.User.Username(), password, u.Path, u.RequestURI())
		for _, values := range u.Query() {
			secrets = append(secrets, values...)
		}
	}
	for _, whole := range secrets { // such as the last part of "Bearer KEY" or "--key=KEY"
		if i := strings.IndexAny(whole, " ="); i >= 0 {
			secrets = append(secrets, whole[i+1:])
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			pairs = append(pairs, secret, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// mask makes text that came from the server, or from reaching it, fit to show.
func (s *Server) mask(text string) string { return hint.Clip(s.masks.Replace(text), problemBytes) }
