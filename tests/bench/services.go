package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/platform/mesh"
)

// startServices starts them all at once, and returns when the last is ready.
func (g *gateway) startServices() error {
	g.services, g.edges, g.clients = nil, nil, nil
	if err := g.configure(); err != nil {
		return err
	}
	commands := [][]string{{"dev"}}
	if g.nodes > 0 {
		commands = nil
		for _, name := range slices.Repeat(host.Names(), g.replicas) {
			commands = append(commands, []string{"serve", name})
		}
	}
	for _, args := range commands {
		c, err := g.remit(args...)
		if err != nil {
			return err
		}
		if g.services = append(g.services, c); g.spawned != nil {
			g.spawned(c)
		}
	}
	for _, c := range g.services {
		addresses, err := c.ready()
		if err != nil {
			return err
		}
		if c.name == mesh.Monitoring || g.nodes == 0 {
			g.monitoring = addresses["admin"]
		}
		if c.name == mesh.Edge || g.nodes == 0 {
			g.edges = append(g.edges, addresses)
		}
	}
	token, err := os.ReadFile(filepath.Join(g.data(), keyring.OperatorTokenFile))
	if err != nil {
		return err
	}
	g.token = strings.TrimSpace(string(token))
	for edge := range g.edges {
		c, err := g.connect(edge)
		if err != nil {
			return err
		}
		g.clients = append(g.clients, c)
	}
	return nil
}

// configure writes the config file, and prepares a deployment that is new.
func (g *gateway) configure() error {
	type fields = map[string]any
	settings := fields{
		"data":   g.data(),
		"listen": fields{"http": freePort, "ws": freePort, "mcp": freePort, "grpc": freePort, "nats": freePort, "admin": freePort},
	}
	if !g.defaultRates {
		settings["limits"] = fields{"token_rate": 1e6, "entity_rate": 1e6}
	}
	if g.nodes > 0 {
		settings["nats"] = fields{"url": strings.Join(g.natsURLs, ","), "replicas": g.nodes}
	}
	retention := fields{"payload_secs": g.retention}
	if settings["retention"] = retention; g.ledgerSecs > 0 {
		retention["ledger_secs"], retention["archive"] = g.ledgerSecs, "file://"+filepath.ToSlash(g.archive())
	}
	if g.upstream != "" {
		servers := fields{"bench": fields{"url": g.upstream}}
		maps.Copy(servers, g.servers)
		settings["mcpServers"] = servers
	}
	text, _ := json.Marshal(settings) // strings and numbers always encode
	if err := os.WriteFile(g.configFile(), text, 0o600); err != nil || g.nodes == 0 || g.token != "" {
		return err
	}
	c, err := g.remit("init")
	if err == nil {
		_, err = c.ready()
	}
	return err
}

func (g *gateway) configFile() string { return filepath.Join(g.home, "remit.json") }

func (g *gateway) remit(args ...string) (*child, error) {
	return g.spawn(args[len(args)-1], remitRole, append(args, "--json", "--log-level", "warn", "--config", g.configFile())...)
}
