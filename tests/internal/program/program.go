// Package program builds the executables that black-box suites run.
package program

import (
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Remit is the product's main package.
const Remit = "github.com/remit/remit/cmd/remit"

var built sync.Map

// Build gives the path of a main package's executable. It is kept in the
// module's bin folder, so that suites share it and Go links it only when it is stale.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	build, _ := built.LoadOrStore(pkg, sync.OnceValues(func() (string, error) {
		root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/remit/remit").CombinedOutput()
		if err != nil {
			return string(root), err
		}
		file := filepath.Join(strings.TrimSpace(string(root)), "bin", "test", path.Base(strings.TrimSuffix(pkg, "/v2")))
		if output, err := exec.Command("go", "build", "-o", file, pkg).CombinedOutput(); err != nil {
			return string(output), err
		}
		return file, nil
	}))
	file, err := build.(func() (string, error))()
	if err != nil {
		t.Fatalf("build %s: %v\n%s", pkg, err, file)
	}
	return file
}
