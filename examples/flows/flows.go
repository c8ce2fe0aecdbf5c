// Package flows embeds the sample flows, for the demo, the benchmark and the tests.
package flows

import "embed"

// FS holds each flow as NAME.yaml.
//
//go:embed *.yaml
var FS embed.FS
