package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/limit"
)

// A checker is told what is wrong with the setting at a path.
type checker func(path, format string, args ...any)

// CheckAddress refuses what is not HOST:PORT. Port 0 asks for any free one.
func CheckAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return errors.New("must be HOST:PORT, such as 127.0.0.1:8080")
	}
	return nil
}

func (c *Config) check(note checker) {
	for path, address := range map[string]string{
		"listen.http": c.Listen.HTTP, "listen.ws": c.Listen.WS, "listen.mcp": c.Listen.MCP,
		"listen.grpc": c.Listen.GRPC, "listen.nats": c.Listen.NATS,
	} {
		if err := CheckAddress(address); err != nil {
			note(path, "%v", err)
		}
	}
	if err := CheckAddress(c.Listen.Admin); err != nil && c.Listen.Admin != "" {
		note("listen.admin", "%v", err)
	}
	note.unless(c.Data != "", "data", "must name a folder")
	note.unless(c.NATS.URL != "", "nats.url", "must not be empty")
	note.unless(c.NATS.Replicas >= 1 && c.NATS.Replicas <= 5, "nats.replicas", "must be from 1 to 5")
	note.pair("nats", c.NATS.CertFile, c.NATS.KeyFile)
	note.pair("tls", c.TLS.CertFile, c.TLS.KeyFile)
	names, limits := fieldsOf(reflect.ValueOf(c.Limits))
	defaults := reflect.ValueOf(Default().Limits)
	for i, v := range limits {
		// Zero is valid only for a limit that is zero by default.
		negative := v.CanInt() && v.Int() < 0 || v.CanFloat() && v.Float() < 0
		note.unless(!negative && (!v.IsZero() || defaults.Field(i).IsZero()), "limits."+names[i], "must be more than 0")
	}
	note.unless(c.Limits.InFlightMiB <= 0 || c.Limits.InFlightMiB >= 64 && c.Limits.InFlightMiB <= 1<<20,
		"limits.in_flight_mib", "must be from 64, which the largest request needs, to 1048576")
	note.unless(c.Limits.RunsMiB <= 1<<20, "limits.runs_mib", "must be 1048576 at most")
	note.unless(c.Limits.RepliesMiB <= 1<<20, "limits.replies_mib", "must be 1048576 at most")
	note.unless(c.Limits.ServerCalls <= 1<<20, "limits.server_calls", "must be 1048576 at most")
	note.unless(c.Limits.DrainSecs <= limit.Duration.Seconds(), "limits.drain_secs", "must be ten years at most")
	c.Retention.check(note)
	c.Edge.check(note)
	c.Model.check(note)
	c.OIDC.check(note)
	c.checkWebhooks(note)
	for i, channel := range c.Channels {
		note.name(fmt.Sprintf("channels[%d].name", i), channel.Name)
		if channel.Namespace != "" {
			note.name(fmt.Sprintf("channels[%d].namespace", i), channel.Namespace)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.MCPServers)) {
		c.MCPServers[name].check(note, "mcpServers."+name)
	}
}

func (note checker) unless(ok bool, path, problem string) {
	if !ok {
		note(path, "%s", problem)
	}
}

func (note checker) pair(section, certFile, keyFile string) {
	note.unless(certFile == "" || keyFile != "", section+".cert_file", "needs a key_file")
	note.unless(keyFile == "" || certFile != "", section+".key_file", "needs a cert_file")
}

func (note checker) url(path, text string) {
	u, err := url.Parse(text)
	ok := text == "" || err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
	note.unless(ok, path, "must be an http:// or https:// URL")
}

func (note checker) name(path, name string) { note.fault(path, ids.CheckName("", name)) }

func (note checker) fault(path string, err error) {
	for _, v := range fault.ViolationsOf(err) {
		note(path, "%s", v.Problem)
	}
}

func (e Edge) check(note checker) {
	note.url("edge.mcp_url", e.MCPURL)
	e.TrustedProxies.check(note, "edge.trusted_proxies")
	e.ProxyProtocolFrom.check(note, "edge.proxy_protocol_from")
	for i, origin := range e.AllowedOrigins {
		u, err := url.Parse(origin)
		note.unless(err == nil && u.Host != "" && !strings.Contains(origin, "*") &&
			strings.EqualFold(strings.TrimSuffix(origin, "/"), u.Scheme+"://"+u.Host),
			fmt.Sprintf("edge.allowed_origins[%d]", i), "must be SCHEME://HOST[:PORT], with no path or wildcard")
	}
	for i, host := range e.AllowedHosts {
		note.unless(net.ParseIP(host) != nil || host != "" && !strings.ContainsAny(host, ":/*"),
			fmt.Sprintf("edge.allowed_hosts[%d]", i), "must be a host name or an IP address, with no scheme, port or wildcard")
	}
}
