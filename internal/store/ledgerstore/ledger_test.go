package ledgerstore_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/testkit/servicetest"
)

func entry(cause string) ledger.Entry {
	return ledger.Entry{Events: []*ledgerv1.Event{{Cause: cause}}}
}

func read(t *testing.T, l *ledgerstore.Ledger, namespace, topic string) (commits []*ledger.Commit) {
	t.Helper()
	for commit, err := range l.Read(t.Context(), namespace, topic, 0) {
		if err != nil {
			t.Fatal(err)
		}
		commits = append(commits, commit)
	}
	return commits
}

func replica(m *servicetest.Mesh, views ...ledger.View) (l *ledgerstore.Ledger) {
	m.Start("replica", func(ctx context.Context, deps *service.Deps) error {
		l = deps.Ledger
		if err := deps.Follow(ctx, views...); err != nil {
			return err
		}
		return deps.Serve(ctx)
	})
	return l
}

func TestOnlyOneOfTwoAuthorsExtendsAChain(t *testing.T) {
	m := servicetest.New(t)
	draft := ledger.Draft{Entry: entry("a"), Namespace: "team", Topic: ledger.RunTopic("r"), Time: time.Now()}
	if _, err := m.Ledger.Append(t.Context(), draft); err != nil {
		t.Fatal(err)
	}
	if _, err := m.Ledger.Append(t.Context(), draft); !errors.Is(err, ledgerstore.ErrConflict) {
		t.Fatalf("a second first commit gave %v", err)
	}
}

func TestReplicasWritingAtOnceLeaveOneUnbrokenChain(t *testing.T) {
	m := servicetest.New(t)
	const each = 300 // more than one page
	var writers sync.WaitGroup
	for _, l := range []*ledgerstore.Ledger{m.Ledger, replica(m)} {
		writers.Go(func() {
			for range each {
				if _, err := l.Write(t.Context(), "team", "topic", func() (ledger.Entry, error) { return entry("x"), nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()

	commits := read(t, m.Ledger, ledger.AnyNamespace, "topic")
	if len(commits) != 2*each {
		t.Fatalf("read %d commits, want %d", len(commits), 2*each)
	}
	for i, commit := range commits[1:] {
		previous := commits[i].Head()
		if commit.Number != previous.Number+1 || !bytes.Equal(commit.Previous, previous.Hash[:]) {
			t.Fatalf("commit %d does not follow %d", commit.Number, previous.Number)
		}
		if commit.Namespace != "team" || commit.Version != 1 || commit.Epoch != 1 {
			t.Fatalf("commit %d is stamped %v", commit.Number, commit.Commit)
		}
	}
}

func TestReadPagesThroughLargeCommits(t *testing.T) {
	m := servicetest.New(t)
	large := entry("x")
	data := make([]byte, 600<<10)
	digest := sha256.Sum256(data)
	large.Attachments = []*ledgerv1.Attachment{{Digest: digest[:], Data: data}}
	for range 20 {
		if _, err := m.Ledger.Record(t.Context(), "team", "topic", large); err != nil {
			t.Fatal(err)
		}
	}
	if got := len(read(t, m.Ledger, "team", "topic")); got != 20 {
		t.Fatalf("read %d commits, want 20", got)
	}
}

func TestSyncSeesWhatAnotherReplicaCommitted(t *testing.T) {
	m := servicetest.New(t)
	other := replica(m)
	for range 200 {
		written, err := m.Ledger.Record(t.Context(), "team", "topic", entry("x"))
		if err != nil {
			t.Fatal(err)
		}
		if head, err := other.Sync(t.Context()); err != nil || head < written || other.Sequence() < written {
			t.Fatalf("after commit %d, Sync gave %d, %v", written, head, err)
		}
	}
}

func TestANameCannotReachAnotherSubject(t *testing.T) {
	m := servicetest.New(t)
	for _, name := range []string{"a.b", "a", "*", ">", "a b"} {
		if _, err := m.Ledger.Record(t.Context(), "team", ledger.Topic("flow", name), entry(name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"a.b", "a", "*", ">", "a b"} {
		if got := read(t, m.Ledger, "team", ledger.Topic("flow", name)); len(got) != 1 || got[0].Events[0].Cause != name {
			t.Errorf("topic %q holds %v", name, got)
		}
	}
}

func TestSyncFindsTheHeadAfterALargeCommit(t *testing.T) {
	m := servicetest.New(t)
	other := replica(m)
	for _, size := range []int{ledger.CommitBytes, 1, ledger.CommitBytes, ledger.CommitBytes} {
		written, err := other.Record(t.Context(), "team", "flow.f", entry(string(bytes.Repeat([]byte("x"), size))))
		if err != nil {
			t.Fatal(err)
		}
		if head, err := m.Ledger.Sync(t.Context()); head != written || err != nil {
			t.Errorf("the head is %d, and Sync gave %d, %v", written, head, err)
		}
	}
}
