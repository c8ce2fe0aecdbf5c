package damage_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/remit/remit/tests/internal/must"
)

var (
	seed   = flag.Int("seed", 0, "the first seed")
	seeds  = flag.Int("seeds", 0, "how many seeds to run, in place of the usual few")
	only   = flag.String("style", "", "run only the seeds of this style")
	styles = []style{archived, bare, backedUp, trimmed}
	usual  = []int{0, 4, 8, 12}
)

// kinds sorts a data folder's files, so that a kind with few files is damaged as often as one with many.
var kinds = []string{
	`LEDGER/msgs/.*blk`, `PAYLOADS/msgs/.*blk`, `SNAPSHOTS/msgs/.*blk`, `index\.db`, `REMIT_\w+/meta`, `/obs/`, `^\w+\.(key|token)$`, `^checkpoints/`,
	`^snapshots/.*/state`, `^snapshots/.*/[^sl]|/search`, `^archive/tail`, `^archive/ledger`, `^archive/payloads`, `^archive/index`, `^archive/snapshots`,
}

func TestDamageGivesTheRightAnswerOrAClearError(t *testing.T) {
	t.Parallel()
	chosen := usual
	if *seeds > 0 {
		chosen = nil
		for n := range *seeds {
			chosen = append(chosen, *seed+n)
		}
	}
	fixtures := map[style]*fixture{}
	for _, seed := range chosen {
		style := styles[seed%len(styles)]
		if *only != "" && *only != string(style) {
			continue
		}
		if fixtures[style] == nil {
			fixtures[style] = record(t, style, *messages)
		}
		f := fixtures[style]
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			crashed := random.IntN(2) == 0
			tr := f.try(t, map[bool]string{false: f.stopped, true: f.crashed}[crashed])
			name := pick(random, tr.cfg.Data, seed/len(styles))
			t.Logf("%s, crashed: %t; %s: %s", style, crashed, name, spoil(random, tr.path(name)))
			tr.survive()
		})
	}
}

// pick takes a file of the n'th of the kinds that a folder has.
func pick(random *rand.Rand, data string, n int) string {
	names := slices.Sorted(maps.Keys(digests(data)))
	var present [][]string
	for _, kind := range kinds {
		pattern := regexp.MustCompile(kind)
		if files := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !pattern.MatchString(name) }); len(files) > 0 {
			present = append(present, files)
		}
	}
	files := present[n%len(present)]
	return filepath.FromSlash(files[random.IntN(len(files))])
}

// spoil flips a bit of a file, cuts it or deletes it. Half of the time it aims at the end, where a crash's own damage is.
func spoil(random *rand.Rand, path string) string {
	data := must.Get(os.ReadFile(path))
	how := random.IntN(5)
	if how == 0 || len(data) == 0 {
		must.Get(0, os.Remove(path))
		return "deleted"
	}
	at := len(data) - 1 - random.IntN([]int{len(data), min(len(data), 600)}[random.IntN(2)])
	if how == 1 {
		must.Get(0, os.Truncate(path, int64(at)))
		return fmt.Sprintf("cut to %d bytes of %d", at, len(data))
	}
	data[at] ^= 1 << random.IntN(8)
	must.Get(0, os.WriteFile(path, data, 0o600))
	return fmt.Sprintf("flipped a bit of byte %d of %d", at, len(data))
}
