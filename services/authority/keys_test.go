package authority_test

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/authority"
)

func TestTheOperatorsTokenIsKeptInAPrivateFile(t *testing.T) {
	g := start(t)
	path := filepath.Join(g.Config.Data, keyring.OperatorTokenFile)
	info, err := os.Stat(path)
	is(t, err, nil)
	equal(t, info.Mode().Perm(), 0o600)
	equal(t, g.whoAmI(g.operator).Name, "operator")

	rotated := must[credential](g, g.operator, &remitv1.RotateEntityRequest{Name: "operator"})
	g.dead(g.operator)
	equal(t, g.savedOperator().Token, rotated.Token)

	is(t, os.Remove(path), nil)
	g.restart()
	equal(t, g.savedOperator().Token, rotated.Token)
}

func TestRunningReplicasFollowTheKeyFile(t *testing.T) {
	g := start(t)
	g.Start(mesh.Authority, authority.Run)
	ring, err := keyring.Load(g.Config.Data)
	is(t, err, nil)
	old := g.entity("", "ann", `{}`)

	_, err = keyring.Rotate(g.Config.Data)
	is(t, err, nil)
	fresh := g.derive(old, `{}`)
	g.live(old, fresh)

	is(t, keyring.Retire(g.Config.Data, ring.Keys()[0].ID), nil)
	for range 10 {
		g.dead(old)
		g.live(fresh)
	}
}

func TestAKeyFileThatThePreviousReleaseRotatedKeepsFormat1(t *testing.T) {
	g := start(t)
	formatOfAToken := func(name string) (format uint32) {
		g.entity("", name, `{}`)
		for commit, err := range g.Ledger.Read(t.Context(), "default", ledger.AuthorityTopic, 0) {
			is(t, err, nil)
			format = commit.Version
		}
		return format
	}
	path, elsewhere := filepath.Join(g.Config.Data, keyring.FileName), t.TempDir()
	data, err := os.ReadFile(path)
	is(t, err, nil)
	is(t, os.WriteFile(filepath.Join(elsewhere, keyring.FileName), data, 0o600), nil)
	_, err = keyring.Rotate(elsewhere)
	is(t, err, nil)
	data, err = os.ReadFile(filepath.Join(elsewhere, keyring.FileName))
	is(t, err, nil)
	var file map[string]any
	is(t, json.Unmarshal(data, &file), nil)
	delete(file, "changes") // that release kept neither
	delete(file, "sum")
	data, err = json.Marshal(file)
	is(t, err, nil)
	is(t, os.WriteFile(path, data, 0o600), nil)
	g.restart()
	equal(t, formatOfAToken("ann"), 1)

	_, err = keyring.Rotate(g.Config.Data)
	is(t, err, nil)
	equal(t, formatOfAToken("bob"), 2)
}

func TestAnotherGatewaysKeyFileIsRefused(t *testing.T) {
	g := start(t)
	other := config.Default()
	other.Data = t.TempDir()
	is(t, keyring.Create(other.Data), nil)
	host := service.Host{Config: other, Log: slog.New(slog.DiscardHandler), Dial: g.NATS.Dial, OnReady: func(map[string]string) { t.Error("it serves") }}
	err := service.Run(t.Context(), host, service.Service{Name: mesh.Authority, Run: authority.Run})
	equal(t, err != nil && strings.Contains(err.Error(), "belongs to another ledger"), true)
}

func TestANewEpochEndsEveryToken(t *testing.T) {
	g := start(t)
	ann := g.entity("", "ann", `{}`)
	g.head()
	_, err := g.Ledger.Record(t.Context(), ledger.Root, ledger.AuthorityTopic, ledger.Entry{Events: []*ledgerv1.Event{
		{Actor: g.Actor(""), Body: &ledgerv1.Event_EpochStarted{EpochStarted: &ledgerv1.EpochStarted{Epoch: 2}}},
	}})
	is(t, err, nil)
	g.dead(ann, g.operator)
	g.restart()
	g.live(must[credential](g, g.savedOperator(), &remitv1.RotateEntityRequest{Name: "ann"}))
}

func TestNoTokenReachesTheLedger(t *testing.T) {
	g := start(t)
	g.derive(g.entity("", "ann", `{}`), `{}`)
	commits := 0
	for _, namespace := range []string{ledger.Root, "default"} {
		for commit, err := range g.Ledger.Read(t.Context(), namespace, ledger.AuthorityTopic, 0) {
			is(t, err, nil)
			equal(t, strings.Contains(string(commit.Body), keyring.Prefix), false)
			for _, event := range commit.Events {
				equal(t, event.Actor.GetName() != "" && event.Actor.GetGrantId() != "", true)
			}
			commits++
		}
	}
	equal(t, commits, 3)
}
