package snapshot_test

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/authz/connectionkey"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/testkit/servicetest"
	"github.com/remit/remit/services/authority"
	"github.com/remit/remit/services/bidding"
	"github.com/remit/remit/services/execution"
	"github.com/remit/remit/services/monitoring"
	"github.com/remit/remit/services/verification"
)

var update = flag.Bool("update", false, "record the digests of new formats")

const digestsFile = "testdata/formats.txt"

// filesOf names the summary that each file belongs to.
var filesOf = map[string]string{"run": "runs", "search": "search", "tree": "tree"}

// TestFormats holds each format to one type, and to the states that it goes through on a fixed ledger.
func TestFormats(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(digestsFile)
	if err != nil && !*update {
		t.Fatal(err)
	}
	recorded, lines := map[string]string{}, ""
	for line := range strings.Lines(string(text)) {
		format, digest, _ := strings.Cut(strings.TrimSpace(line), " ")
		recorded[format] = digest
	}
	digests := summaryDigests(t)
	for _, name := range slices.Sorted(maps.Keys(digests)) {
		format := fmt.Sprint(name, "=", snapshot.Formats[name])
		lines += format + " " + digests[name] + "\n"
		switch was, known := recorded[format]; {
		case snapshot.Formats[name] == 0:
			t.Errorf("formats.go does not list %s", name)
		case known && was != digests[name]:
			t.Errorf("%s saves another type or state than it did: raise its number in formats.go, and run this test with -update", name)
		case !known && !*update:
			t.Errorf("%s is new: run this test with -update", format)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(digestsFile, []byte(lines), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// summaryDigests has each service set its views up on an empty ledger and stop, and then feeds them the fixed one.
func summaryDigests(t *testing.T) map[string]string {
	digests, commits := map[string]string{}, fixedLedger(t)
	for _, run := range []func(context.Context, *service.Deps) error{bidding.Run, execution.Run, monitoring.Run, verification.Run, authority.Run} {
		w := &world{Mesh: servicetest.New(t), t: t}
		w.must(keyring.Create(w.Config.Data))
		w.must(connectionkey.Create(w.Config.Data))
		var store *snapshot.Store
		w.Start("test", func(ctx context.Context, deps *service.Deps) error {
			store = deps.Snapshot
			return run(ctx, deps)
		}).Stop()
		states := map[string]*strings.Builder{}
		for _, commit := range commits {
			for name, state := range store.Fold(commit) {
				if digests[name] != "" {
					continue
				}
				if states[name] == nil {
					states[name] = &strings.Builder{}
					describeType(states[name], reflect.TypeOf(state))
				}
				describe(states[name], reflect.ValueOf(state))
			}
		}
		for _, file := range slices.Sorted(maps.Keys(store.Tails())) {
			owner, _, _ := strings.Cut(file, "-")
			fmt.Fprint(states[filesOf[owner]], file, store.Tails()[file]) //nolint:staticcheck // the digests are of the bytes as numbers
		}
		for name, state := range states {
			digests[name] = fmt.Sprintf("%.12x", sha256.Sum256([]byte(state.String())))
		}
	}
	return digests
}

// fixedLedger is the bodies of a backup fixture's commits, one a line. It stays when that fixture is recorded again.
func fixedLedger(t *testing.T) (commits []*ledger.Commit) {
	w := &world{t: t}
	file, err := os.Open("testdata/ledger.gz")
	w.must(err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	w.must(err)
	for lines := bufio.NewScanner(text); lines.Scan(); {
		body, err := base64.StdEncoding.DecodeString(lines.Text())
		w.must(err)
		commit, err := ledger.ParseBody(body)
		w.must(err)
		commit.Sequence = uint64(len(commits) + 1)
		commits = append(commits, commit)
	}
	return commits
}

var messageType, timeType = reflect.TypeFor[proto.Message](), reflect.TypeFor[time.Time]()

// isMessage is false for a struct that only embeds one.
func isMessage(t reflect.Type) bool {
	return t.Implements(messageType) && strings.HasSuffix(t.Elem().PkgPath(), "v1")
}

// describeType leaves out the fields of a protobuf message, which are only ever added to.
func describeType(w io.Writer, t reflect.Type) {
	fmt.Fprint(w, t.Kind(), "(")
	switch kind := t.Kind(); {
	case t == timeType || kind == reflect.Pointer && isMessage(t):
		fmt.Fprint(w, t)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() {
				fmt.Fprint(w, field.Name)
				describeType(w, field.Type)
			}
		}
	case kind == reflect.Map:
		describeType(w, t.Key())
		fallthrough
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array:
		describeType(w, t.Elem())
	}
	fmt.Fprint(w, ")")
}

// describe writes what gob would, but in a fixed order, and without what is zero.
func describe(w io.Writer, v reflect.Value) {
	switch kind := v.Kind(); {
	case v.IsZero():
	case v.Type() == timeType:
		fmt.Fprint(w, v.Interface().(time.Time).UnixNano())
	case kind == reflect.Pointer || kind == reflect.Interface:
		describe(w, v.Elem())
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() {
				fmt.Fprint(w, field.Name, ":")
				describe(w, value)
			}
		}
	case kind == reflect.Map:
		var entries []string
		for key, value := range v.Seq2() {
			var entry strings.Builder
			describe(&entry, key)
			describe(&entry, value)
			entries = append(entries, entry.String())
		}
		slices.Sort(entries)
		fmt.Fprint(w, entries)
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			if item := v.Index(i); !item.IsZero() {
				fmt.Fprint(w, i, "=")
				describe(w, item)
			}
		}
	default:
		fmt.Fprint(w, v.Interface(), ";")
	}
}
