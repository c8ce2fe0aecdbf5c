//go:build linux

package deploy_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/program"
)

// fetch gets a page. Over TLS, it wants the certificate of the named service.
func (c *compose) fetch(name, url string) (string, error) {
	trust := must.Get(config.TrustCA(c.file("public", "ca.crt")))
	trust.ServerName = name
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	reply, err := client.Get(url) //nolint:noctx // the server is the test's own
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

func (c *compose) certificatesAreWatched(replicas []*container) {
	for _, r := range replicas {
		page := must.Get(c.fetch(r.name, "https://"+r.env["REMIT_LISTEN_ADMIN"]+"/metrics"))
		for use, party := range map[string]string{"listener": r.name, "nats_server": "nats"} {
			end := must.Get(tls.LoadX509KeyPair(c.file(party, "tls.crt"), c.file(party, "tls.key"))).Leaf.NotAfter
			if want := fmt.Sprintf("remit_certificate_expiry_timestamp_seconds{use=%q} %g\n", use, float64(end.Unix())); !strings.Contains(page, want) {
				c.t.Errorf("%s does not show %s", r.name, want)
			}
		}
	}
}

// reloadsAreWatched gives a replica a broken certificate, and then one that ends at another time.
func (c *compose) reloadsAreWatched(r *container) {
	files := []string{c.file(r.name, "tls.crt"), c.file(r.name, "tls.key")}
	own := must.Get(tls.LoadX509KeyPair(files[0], files[1]))
	ca := must.Get(tls.LoadX509KeyPair(c.file("admin", "ca.crt"), c.file("admin", "ca.key")))
	reload := func(certificate []byte, refused int, end time.Time) {
		must.Get(0, os.WriteFile(files[0], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
		r.Signal(syscall.SIGHUP)
		eventually(c.t, "the scrape shows the reload", func() error {
			page, err := c.fetch(r.name, "https://"+r.env["REMIT_LISTEN_ADMIN"]+"/metrics")
			for _, want := range []string{fmt.Sprintln("\nremit_reload_refused", refused), fmt.Sprintf("{use=\"listener\"} %g\n", float64(end.Unix()))} {
				if err == nil && !strings.Contains(page, want) {
					err = fmt.Errorf("it lacks %q", want)
				}
			}
			return err
		})
	}
	reload([]byte("broken"), 1, own.Leaf.NotAfter)
	own.Leaf.NotAfter = time.Now().Add(time.Hour)
	reload(must.Get(x509.CreateCertificate(rand.Reader, own.Leaf, ca.Leaf, own.Leaf.PublicKey, ca.PrivateKey)), 0, own.Leaf.NotAfter)
}

// aNewReleaseStartsFromSharedSnapshots replaces each replica that follows the ledger by another build, with no snapshot on its disk.
func (c *compose) aNewReleaseStartsFromSharedSnapshots(replicas []*container) {
	list := func() string {
		return must.Get(c.operator(replicas[0]).ListRuns(c.t.Context(), &remitv1.ListRunsRequest{})).String()
	}
	before := list()
	for _, r := range replicas[1:] {
		r.stop()
		must.Get(0, os.RemoveAll(c.file(r.name, snapshot.Folder)))
		r.program = program.Build(c.t, program.Remit)
		r.start().FirstLine()
		if log := r.Log(); !strings.Contains(log, "starting from a snapshot") || !strings.Contains(log, "snapshot."+r.name+".") {
			c.t.Errorf("%s did not start from a shared snapshot:\n%s", r.name, log)
		}
	}
	if after := list(); after != before || before == "" {
		c.t.Errorf("the runs were\n%s\nand are\n%s", before, after)
	}
}
