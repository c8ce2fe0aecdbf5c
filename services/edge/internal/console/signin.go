package console

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/fault"
	"github.com/remit/remit/internal/secret"
	"github.com/remit/remit/services/edge/internal/api"
	"github.com/remit/remit/services/edge/internal/gate"
	"github.com/remit/remit/services/edge/internal/web"
)

// proofBytes is past the longest token that the gate admits.
const proofBytes = 40 << 10

var (
	errProofTooLarge = fault.TooLarge("that is too long to be a token")
	errLink          = fault.New(codes.Unauthenticated, "LINK_SPENT", "this sign-in link has been used or has expired; paste a token instead")
)

// proof is a pasted token, a link's code, or the identity provider's code and state.
type proof struct {
	Token string `json:"token"`
	Link  string `json:"link"`
	Code  string `json:"code"`
	State string `json:"state"`
}

func (c *Console) describeSignIn(http.ResponseWriter, *http.Request) (any, error) {
	return map[string]bool{"oidc": c.provider != nil, "dev": c.redeem != nil}, nil
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) (any, error) {
	body, err := web.ReadBody(r, proofBytes, errProofTooLarge, nil)
	if err != nil {
		return nil, err
	}
	var given proof
	if json.Unmarshal(body, &given) != nil {
		return nil, fault.Invalid("", "the body must be a JSON object with a token, a link, or a code and state")
	}
	token, err := c.tokenFor(w, r, given)
	if err != nil {
		return nil, err
	}
	if _, err := c.gate.Greet(r.Context(), gate.Origin{Transport: "console", Bearer: token.Reveal()}, api.Lookup("WhoAmI"), nil); err != nil {
		return nil, err
	}
	return map[string]string{"session": openSession(w, r, token)}, nil
}

func (c *Console) tokenFor(w http.ResponseWriter, r *http.Request, given proof) (secret.Text, error) {
	switch {
	case given.Code != "":
		return c.finishOIDC(w, r, given)
	case given.Link != "":
		if c.redeem != nil {
			if token, ok := c.redeem(given.Link); ok {
				return token, nil
			}
		}
		return "", errLink
	}
	pasted := strings.TrimSpace(given.Token)
	return secret.Text(cmp.Or(gate.Bearer(pasted), pasted)), nil
}

func signOut(w http.ResponseWriter, r *http.Request) (any, error) {
	setCookie(w, r, sessionCookie, "", -1)
	return struct{}{}, nil
}
