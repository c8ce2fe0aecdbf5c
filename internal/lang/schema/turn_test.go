package schema

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/remit/remit/internal/lang/pattern"
)

func TestANamespaceCompilesOneCostlySchemaAtATime(t *testing.T) {
	text := `{"allOf":[` + strings.Repeat("{},", 1500) + `{}]}`
	synctest.Test(t, func(t *testing.T) {
		start := func(namespace, text string) chan error {
			done := make(chan error, 1)
			go func() {
				_, err := build(For(t.Context(), namespace), []byte(text), false, nil)
				done <- err
			}()
			synctest.Wait()
			return done
		}
		compiling.Wait("busy")
		costly := start("busy", text)
		if len(costly) != 0 {
			t.Error("it took no turn")
		}
		if len(start("other", text)) == 0 || len(start("busy", `{"title":"`+strings.Repeat("a", 100_000)+`"}`)) == 0 {
			t.Error("another namespace's schema, or a long and cheap one, waits")
		}
		compiling.Leave("busy")
		if err := <-costly; err != nil {
			t.Error(err)
		}
	})
}

func TestACompileStopsWithItsContext(t *testing.T) {
	ended, end := context.WithCancel(t.Context())
	end()
	for _, text := range []string{`{"allOf":[{},{}]}`, `{"pattern":"a"}`} {
		if _, err := build(ended, []byte(text), false, func(*pattern.Pattern) error { return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
