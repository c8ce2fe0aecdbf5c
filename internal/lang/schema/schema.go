// Package schema checks JSON against the JSON Schemas that users write. A
// schema stands alone: it never reads a file or the network.
package schema

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/lang/jsontree"
	"github.com/remit/remit/internal/lang/pattern"
)

const (
	location = "remit:///schema"
	cached   = 256
	// cachedBytes keeps the cache small, whatever users send.
	cachedBytes = 64 << 10
	// wholeBytes is the most that is compiled at once; see parts.
	wholeBytes = 16 << 10
	// Numbers are compared exactly, which takes time in their digits and exponent.
	mostDigits = 1000
)

var cache, _ = lru.New[[sha256.Size]byte, *Schema](cached)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	text     []byte
	patterns []*pattern.Pattern
	// idle holds *limited copies. Each counts the steps of one validation at a time.
	idle sync.Pool
}

// Compile checks a schema. Without $schema, it is read as draft 2020-12.
func Compile(json []byte) (*Schema, error) { return CompileWithin(context.Background(), json, nil) }

// CompileWithin is Compile that adds the schema's patterns to a tally, and stops if that is full or ctx ends. See For.
func CompileWithin(ctx context.Context, json []byte, tally *pattern.Tally) (*Schema, error) {
	key := sha256.Sum256(json)
	if s, ok := cache.Get(key); ok {
		return s, tally.Add(s.patterns...)
	}
	s := &Schema{text: bytes.Clone(json)}
	first, err := build(ctx, json, len(json) <= wholeBytes, func(p *pattern.Pattern) error {
		s.patterns = append(s.patterns, p)
		return tally.Add(p)
	})
	if err != nil {
		return nil, err
	}
	s.idle.Put(first)
	if len(json) <= cachedBytes {
		cache.Add(key, s)
	} else {
		s.patterns = nil
	}
	return s, nil
}

// Validate says, in a line, where and how json departs from the schema. It stops with ctx's error if that ends.
func (s *Schema) Validate(ctx context.Context, json []byte) error {
	return s.use(ctx, len(json), func(m *limited) error { return m.validate(json) })
}

func (m *limited) validate(json []byte) error {
	value, err := decode(json, jsontree.Reader{Defer: !m.needsItems, Eager: m.firstItems})
	if err != nil {
		return err
	}
	err = m.root.Validate(value)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return errors.New(summarise(invalid, m.failedItems > mostFailedItems))
	}
	return err
}

// use lends a copy that has the steps for so many bytes.
func (s *Schema) use(ctx context.Context, size int, do func(*limited) error) (err error) {
	m, ok := s.idle.Get().(*limited)
	if !ok {
		if m, err = build(ctx, s.text, len(s.text) <= wholeBytes, func(*pattern.Pattern) error { return nil }); err != nil {
			return err
		}
	}
	m.check = check{ctx: ctx, left: baseSteps + stepsPerByte*size, patternsLeft: basePatternSteps + patternStepsPerByte*size}
	err = m.guard(func() error { return do(m) })
	m.check = check{}
	s.idle.Put(m)
	return err
}

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

type digitsError string

func (e digitsError) Error() string {
	return fmt.Sprintf("the number %s has more than the %d digits that a schema can check", hint.Quote(string(e)), mostDigits)
}

func decode(text []byte, r jsontree.Reader) (any, error) {
	r.Number, r.Options = number, lenient
	value, err := r.Decode(text)
	if _, long := errors.AsType[digitsError](err); err != nil && !long {
		err = fmt.Errorf("invalid JSON: %s", hint.Clip(strings.TrimPrefix(err.Error(), "jsontext: "), causeBytes))
	}
	return value, err
}

func number(text string) (any, error) {
	exponent := 0
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, _ = strconv.Atoi(text[i+1:]) // clamped if out of range
	}
	if len(text) > mostDigits || exponent > mostDigits || exponent < -mostDigits {
		return nil, digitsError(text)
	}
	return json.Number(text), nil
}
