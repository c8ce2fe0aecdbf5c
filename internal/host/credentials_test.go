package host

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/natsd"
	"github.com/remit/remit/internal/provision"
	"github.com/remit/remit/internal/secure"
)

func TestPlaintextIsOnlyForLoopback(t *testing.T) {
	for url, want := range map[string]bool{
		"nats://127.0.0.1:4222": false, "LocalHost:4222": false, "nats://u:p@[::1]": false,
		"nats://nats.invalid": true, "127.0.0.1:1, nats.invalid:4222": true,
	} {
		cfg := &config.Config{NATS: config.NATS{URL: url}}
		if needsTLS(cfg) != want {
			t.Errorf("%s: want %v", url, want)
		}
		if cfg.TLS.AllowPlaintext = true; needsTLS(cfg) {
			t.Errorf("%s needs TLS though plaintext is allowed", url)
		}
	}
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := secure.Listen(address, config.TLS{}, "h2"); err == nil || !strings.Contains(err.Error(), "tls.allow_plaintext") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestNATSWithClientCertificates(t *testing.T) {
	dir := t.TempDir()
	if err := provision.Write(dir, provision.Plan{Nodes: []string{"localhost"}}); err != nil {
		t.Fatal(err)
	}
	ca, cert, key := filepath.Join(dir, "nats", "ca.crt"), filepath.Join(dir, "nats", "tls.crt"), filepath.Join(dir, "nats", "tls.key")
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, TLSVerify: true, TLSTimeout: 30}
	options.TLSConfig, _ = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: key, CaFile: ca, Verify: true})
	nats, err := natsd.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	defer nats.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cfg, quiet := &config.Config{NATS: config.NATS{URL: nats.ClientURL(), CertFile: cert, KeyFile: key}}, slog.New(slog.DiscardHandler)
	if _, err := connect(ctx, cfg, "test", quiet); err == nil || !strings.Contains(err.Error(), "nats.ca_file") {
		t.Errorf("without the CA: %v", err)
	}
	cfg.NATS.CAFile = ca
	nc, err := connect(ctx, cfg, "test", quiet)
	if err != nil {
		t.Fatal(err)
	}
	nc.Close()
}
