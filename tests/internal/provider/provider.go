// Package provider runs npm's oidc-provider, for suites in the folders beside internal. .ci/oidc-provider installs it.
package provider

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

// Start serves over HTTPS until the test ends. It gives settings under which ada may verify, and its own certificate for 127.0.0.1.
func Start(t *testing.T, consoleURL string, idTokenSecs int) (config.OIDC, config.TLS) {
	t.Helper()
	dir := t.TempDir()
	cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	if output, err := exec.CommandContext(t.Context(), "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert).CombinedOutput(); err != nil {
		t.Fatalf("make a certificate: %v\n%s", err, output)
	}
	node := exec.CommandContext(t.Context(), "node", "../../examples/real/provider.js", cert, key, consoleURL, strconv.Itoa(idTokenSecs))
	node.Stderr = t.Output()
	output := must.Get(node.StdoutPipe())
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() })
	issuer, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatalf("oidc-provider did not start; .ci/oidc-provider installs it: %v", err)
	}
	return config.OIDC{
		Issuer: strings.TrimSpace(issuer), CAFile: cert, Audience: "remit", ClientID: "remit-console",
		Groups: []config.OIDCGroup{{Name: "maintainers", Scope: &remitv1.Scope{Actions: []string{"verify"}}}},
	}, config.TLS{CertFile: cert, KeyFile: key}
}
