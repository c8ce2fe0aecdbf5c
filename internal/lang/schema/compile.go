package schema

import (
	"context"
	"errors"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/lang/jsontree"
	"github.com/remit/remit/internal/lang/pattern"
)

// build compiles one copy of a schema, and tells found of each of its patterns. Unless whole is set, it does so in parts.
// It stops, if ctx has ended, before each part and each pattern: the compiler has no other way out.
func build(ctx context.Context, text []byte, whole bool, found func(*pattern.Pattern) error) (*limited, error) {
	if costly(text) {
		namespace, _ := ctx.Value(namespaceKey{}).(string)
		if err := compiling.Await(ctx, namespace); err != nil {
			return nil, err
		}
		defer compiling.Leave(namespace)
	}
	doc, err := decode(text, jsontree.Reader{Unshared: true})
	if err != nil {
		return nil, err
	}
	m := &limited{defaults: map[*jsonschema.Schema][]member{}}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) {
		p, err := pattern.Parse(source)
		if err == nil && m.ctx == nil { // else it is a value whose format is regex
			m.stopIf(ctx.Err())
			m.stopIf(found(p))
		}
		return regex{m, source}, err
	})
	if err = m.guard(func() error { return m.compile(ctx, compiler, doc, whole) }); err != nil && m.stopped == nil {
		err = explainSchema(err)
	}
	return m, err
}

func (m *limited) compile(ctx context.Context, compiler *jsonschema.Compiler, doc any, whole bool) error {
	if err := compiler.AddResource(location, doc); err != nil {
		return err
	}
	// No anchor has such a name, so this only checks the schema against its draft, while all of it is there.
	_, err := compiler.Compile(location + "#%00")
	if _, checked := errors.AsType[*jsonschema.AnchorNotFoundError](err); err != nil && !checked {
		return err
	}
	parts := split(doc, whole)
	if m.root, err = compiler.Compile(location); err != nil {
		return err
	}
	queue, seen := []*jsonschema.Schema{m.root}, map[*jsonschema.Schema]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; s != nil && !seen[s] {
			if err := parts.restore(ctx, s, compiler, m); err != nil {
				return err
			}
			seen[s], queue = true, append(queue, subschemas(s)...)
			m.limit(s)
		}
	}
	m.takeOverUnevaluated(seen)
	return nil
}
