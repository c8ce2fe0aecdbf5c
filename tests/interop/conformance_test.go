//go:build interop

package interop_test

import (
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// leftOut reads the manual's patterns, each for a scenario or for SCENARIO/CHECK, so that none goes unexplained.
func leftOut(t *testing.T) (patterns []string) {
	page, err := os.ReadFile("../../docs/mcp.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Left out |")
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(table, -1) {
		patterns = append(patterns, strings.Split(row[1], "`, `")...)
	}
	return patterns
}

func TestConformance(t *testing.T) {
	t.Parallel()
	g, patterns := withFixtures(t), leftOut(t)
	excused := func(name string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok })
	}
	// The suite cannot send a token. Host and Origin pass through as it sets them.
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", g.Addresses["mcp"]
		r.Out.Header.Set("Authorization", "Bearer "+g.Token.Reveal())
	}})
	defer proxy.Close()

	for revision, scenarios := range map[string]int{"2025-11-25": 14, "2026-07-28": 15} {
		t.Run(revision, func(t *testing.T) {
			dir := t.TempDir()
			// It exits with a failure, as it also runs what is left out.
			output, _ := command(t, nil, installed("conformance"), "server", "--url", proxy.URL+"/mcp", "--suite", "all", "--spec-version", revision, "-o", dir).CombinedOutput()
			reports, _ := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
			passed, total := map[string]bool{}, 0
			for _, report := range reports {
				scenario := regexp.MustCompile(`^server-(.*)-\d{4}-\d\d-\d\dT`).FindStringSubmatch(filepath.Base(filepath.Dir(report)))[1]
				var checks []struct{ Name, Status, ErrorMessage string }
				if text, _ := os.ReadFile(report); json.Unmarshal(text, &checks) != nil {
					t.Fatalf("%s: the report is %q", scenario, text)
				}
				for _, check := range checks {
					switch {
					case excused(scenario) || excused(scenario+"/"+check.Name) || check.Status == "INFO":
					case check.Status == "SUCCESS":
						passed[scenario], total = true, total+1
					case check.Status == "SKIPPED": // for a capability that is not declared
						t.Logf("%s/%s is skipped", scenario, check.Name)
					default:
						t.Errorf("%s/%s: %s: %s", scenario, check.Name, check.Status, check.ErrorMessage)
					}
				}
			}
			if t.Logf("%d checks passed, in %d scenarios", total, len(passed)); len(passed) != scenarios {
				t.Errorf("want %d scenarios, and got %v after:\n%.2000s", scenarios, passed, output)
			}
		})
	}
}
