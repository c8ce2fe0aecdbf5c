package provision

import (
	"bytes"
	_ "embed"
	"errors"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"github.com/nats-io/nkeys"

	"github.com/remit/remit/internal/platform/mesh"
)

//go:embed nats.conf.tmpl
var serverTemplate string

type user struct {
	Name, Key          string
	Publish, Subscribe []string
}

// writeServer gives each party its NATS keys, and the servers a configuration that knows them.
func writeServer(dir string, plan Plan) error {
	var conf struct {
		Admin, Edge, Callers, Issuer, Purge string
		Inner                               []user
		Users, Routes, EdgeImports          []string
	}
	conf.Purge = purgeLedger
	var err error
	if conf.Issuer, err = ensureKey(filepath.Join(dir, mesh.Authority, CalloutFile), nkeys.PrefixByteAccount); err != nil {
		return err
	}
	addUser := func(party, file string) string {
		key, failure := ensureKey(filepath.Join(dir, party, file), nkeys.PrefixByteUser)
		conf.Users, err = append(conf.Users, key), errors.Join(err, failure)
		return key
	}
	conf.Admin, conf.Edge, conf.Callers = addUser(Admin, UserFile), addUser(mesh.Edge, UserFile), addUser(mesh.Edge, CallersFile)
	for _, service := range services {
		if service != mesh.Edge {
			key := addUser(service, UserFile)
			conf.Inner = append(conf.Inner, user{service, key, publishes(service), subscribes(service, key)})
		}
	}
	trimmer := addUser(mesh.Monitoring, TrimmerFile)
	conf.Inner = append(conf.Inner, user{"trimmer", trimmer, trimmerPublishes, []string{Inbox(trimmer) + ".>"}})
	if err != nil {
		return err
	}
	if conf.EdgeImports = edgeImports(); len(plan.Nodes) > 1 {
		for _, node := range plan.Nodes {
			conf.Routes = append(conf.Routes, "nats://"+net.JoinHostPort(node, "6222"))
		}
	}
	parsed, err := template.New(ServerFile).Funcs(template.FuncMap{"list": list}).Parse(serverTemplate)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := parsed.Execute(&text, conf); err != nil {
		return err
	}
	return writeReadable(filepath.Join(dir, NATS, ServerFile), text.Bytes())
}

func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
