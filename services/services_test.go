package services_test

import (
	"os/exec"
	"strings"
	"testing"
)

const prefix = "github.com/remit/remit/services/"

func serviceOf(importPath string) string {
	if rest, ok := strings.CutPrefix(importPath, prefix); ok {
		name, _, _ := strings.Cut(rest, "/")
		return name
	}
	return ""
}

// Deps is transitive, so a way round through a shared package is found too.
func TestNoServiceImportsAnother(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, prefix+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	services := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		packages := strings.Fields(line)
		own := serviceOf(packages[0])
		if own != "" {
			services[own] = true
		}
		for _, dependency := range packages[1:] {
			if other := serviceOf(dependency); other != "" && other != own {
				t.Errorf("%s depends on %s", packages[0], dependency)
			}
		}
	}
	if len(services) != 6 {
		t.Errorf("found the services %v", services)
	}
}
