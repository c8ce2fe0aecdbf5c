// Package config describes a gateway's settings, and reads them from a file and the environment.
package config

// Config is the whole config file. A reload changes only the settings that have a reload tag.
type Config struct {
	NATS   NATS   `yaml:"nats"`
	Listen Listen `yaml:"listen"`
	TLS    TLS    `yaml:"tls"`
	Edge   Edge   `yaml:"edge"`
	// Data is the folder for keys, the operator's token, checkpoints and snapshots.
	Data       string               `yaml:"data"`
	Limits     Limits               `yaml:"limits"`
	Model      Model                `yaml:"model" reload:"yes"`
	Retention  Retention            `yaml:"retention"`
	OIDC       OIDC                 `yaml:"oidc"`
	Channels   []Channel            `yaml:"channels" reload:"yes"`
	MCPServers map[string]MCPServer `yaml:"mcpServers" reload:"yes"`
	Webhooks   []Webhook            `yaml:"webhooks" reload:"yes"`
	// PublicURL is where people reach the gateway's HTTP listener. Webhooks link to the console under it, and tool servers' providers send people back to it.
	PublicURL string `yaml:"public_url" reload:"yes"`
	// Warnings name the settings in the file that may not do what their author expects.
	Warnings []string `yaml:"-"`
	// Reread, if set, loads the settings again from where these came from.
	Reread func() (*Config, error) `yaml:"-"`
}

// NATS says how services reach the mesh.
type NATS struct {
	URL string `yaml:"url"`
	// Replicas is how many copies of each stream `remit init` asks for.
	Replicas int `yaml:"replicas"`
	// CAFile holds the roots that the servers' certificates must chain to.
	CAFile string `yaml:"ca_file" reload:"if-set"`
	// CertFile and KeyFile are a client certificate.
	CertFile string `yaml:"cert_file" reload:"if-set"`
	KeyFile  string `yaml:"key_file" reload:"if-set"`
	// CredentialsFile holds a user's seed, alone or with its JWT.
	CredentialsFile string `yaml:"credentials_file"`
	// CallersCredentialsFile is the edge's user in the account of outside callers.
	CallersCredentialsFile string `yaml:"callers_credentials_file"`
	// TrimmerCredentialsFile is monitoring's second user, which may purge the ledger.
	TrimmerCredentialsFile string `yaml:"trimmer_credentials_file"`
	// CalloutKeyFile is the key with which authority authenticates those callers.
	CalloutKeyFile string `yaml:"callout_key_file"`
}

// TLS secures every listener of a process.
type TLS struct {
	CertFile string `yaml:"cert_file" reload:"if-set"`
	KeyFile  string `yaml:"key_file" reload:"if-set"`
	// AllowPlaintext lets listeners, and connections to NATS, do without it off loopback.
	AllowPlaintext bool `yaml:"allow_plaintext"`
}

// Listen gives the edge's addresses, each HOST:PORT.
type Listen struct {
	HTTP string `yaml:"http"`
	WS   string `yaml:"ws"`
	MCP  string `yaml:"mcp"`
	GRPC string `yaml:"grpc"`
	// NATS is the embedded server's address under `remit dev`.
	NATS string `yaml:"nats"`
	// Admin serves any process's probes and metrics. If it is empty, `remit serve`
	// takes 127.0.0.1:8090 and `remit dev` a free port.
	Admin string `yaml:"admin"`
}

// Edge says under which names the WebSocket and MCP transports are reached.
type Edge struct {
	// AllowedOrigins are the web pages that may connect, each SCHEME://HOST[:PORT].
	AllowedOrigins []string `yaml:"allowed_origins"`
	// AllowedHosts are the host names that requests may carry, beside loopback's.
	// If there are none, only a connection to a loopback address is checked.
	AllowedHosts []string `yaml:"allowed_hosts"`
	// MCPURL is the MCP endpoint as clients see it, for a gateway behind a proxy.
	MCPURL string `yaml:"mcp_url"`
	// TrustedProxies are the HTTP proxies whose X-Forwarded-For says who their client is.
	TrustedProxies Networks `yaml:"trusted_proxies"`
	// ProxyProtocolFrom are the TCP proxies, which must begin each connection with a PROXY protocol header.
	ProxyProtocolFrom Networks `yaml:"proxy_protocol_from"`
}

// Limits bound the load on one edge, and on the runs of the whole gateway.
type Limits struct {
	// TokenRate and EntityRate are requests a second. Each allows a burst of twice that.
	TokenRate  float64 `yaml:"token_rate"`
	EntityRate float64 `yaml:"entity_rate"`
	// InFlight bounds the requests being served at once.
	InFlight int `yaml:"in_flight"`
	// InFlightMiB bounds the size of the large ones among them, taken together.
	InFlightMiB int `yaml:"in_flight_mib"`
	// Runs bounds one namespace's runs in progress, across the whole gateway.
	Runs int `yaml:"runs"`
	// RunsMiB bounds the memory that runs in progress hold, OpenTasks their tasks that are out for bids or with an agent, and
	// HostedTasks those with a hosted one. One namespace may take four fifths of what the others leave.
	RunsMiB     int `yaml:"runs_mib"`
	OpenTasks   int `yaml:"open_tasks"`
	HostedTasks int `yaml:"hosted_tasks"`
	// ToolCalls bounds one replica's tool calls in progress, and ServerCalls those of them that one tool server has at once.
	ToolCalls   int `yaml:"tool_calls"`
	ServerCalls int `yaml:"server_calls"`
	// RepliesMiB bounds the size of one replica's large replies that are on their way to callers.
	RepliesMiB int `yaml:"replies_mib"`
	// DrainSecs bounds how long a stop waits for tool calls. Without it, only each call's own timeout does.
	DrainSecs float64 `yaml:"drain_secs"`
}

// Channel is a named channel to register at start-up.
type Channel struct {
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace"`
}

// Default gives the settings that apply unless the file sets them.
func Default() *Config {
	return &Config{
		NATS: NATS{URL: "nats://127.0.0.1:4222", Replicas: 1},
		Listen: Listen{
			HTTP: "127.0.0.1:8080", WS: "127.0.0.1:8081", MCP: "127.0.0.1:8082",
			GRPC: "127.0.0.1:9090", NATS: "127.0.0.1:4222",
		},
		Data: ".remit",
		Limits: Limits{
			TokenRate: 200, EntityRate: 1000, InFlight: 1024, InFlightMiB: 96,
			Runs: 50_000, RunsMiB: 320, OpenTasks: 25_000, HostedTasks: 2000,
			ToolCalls: 8000, ServerCalls: 1280, RepliesMiB: 80,
		},
	}
}
