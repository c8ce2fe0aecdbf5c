package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/lang/jsontree"
)

const (
	bom          = "\uFEFF"
	messageBytes = 200
	largeBytes   = 1 << 20
)

// Canonical checks a user's JSON and takes out its white space, changing
// nothing else. It refuses invalid UTF-8, lone surrogates, duplicate keys, and
// whatever is past limit.Nesting or limit.PayloadBytes.
func Canonical(json []byte) ([]byte, error) {
	json = bytes.TrimPrefix(json, []byte(bom))
	if len(json) > limit.MessageBytes {
		return nil, errPayloadSize()
	}
	if tooDeep(json) {
		return nil, fault.TooLarge("the JSON is nested deeper than the limit of %d", limit.Nesting)
	}
	out, err := compacted(json)
	if err != nil {
		return nil, fault.Invalid("", "%s", syntaxProblem(err))
	}
	if len(out) > limit.PayloadBytes {
		return nil, errPayloadSize()
	}
	return out, nil
}

func errPayloadSize() error {
	return fault.TooLarge("the JSON is larger than the limit of %d MiB", limit.PayloadBytes>>20)
}

// compacted only copies a large text that has no white space: formatting it would take five times its size.
func compacted(json []byte) ([]byte, error) {
	if len(json) > largeBytes && !spaced(json) && jsontext.Value(json).IsValid() {
		return bytes.Clone(json), nil
	}
	return appendCompact(make([]byte, 0, len(json)), json)
}

func spaced(json []byte) bool {
	for _, c := range jsontree.Unquoted(json) {
		if c <= ' ' {
			return true
		}
	}
	return false
}

func appendCompact[Text []byte | string](out []byte, json Text) ([]byte, error) {
	return jsontext.AppendFormat(out, json, jsontext.PreserveRawStrings(true))
}

func tooDeep(json []byte) bool {
	depth := 0
	for _, c := range jsontree.Unquoted(json) {
		switch c {
		case '[', '{':
			if depth++; depth > limit.Nesting {
				return true
			}
		case ']', '}':
			depth--
		}
	}
	return false
}

func syntaxProblem(err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "invalid JSON: it ends too soon"
	case ok && errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("the key %s is given twice", hint.Quote(syntax.JSONPointer.LastToken()))
	case ok:
		return fmt.Sprintf("invalid JSON at byte %d: %s", syntax.ByteOffset, hint.Clip(fmt.Sprint(syntax.Err), messageBytes))
	}
	return "invalid JSON: " + hint.Clip(err.Error(), messageBytes)
}

// Unambiguous refuses JSON that two parsers could read differently: what
// Canonical refuses, keys of one object that differ only in case, and fractions
// or exponents that a float64 would change. Plain integers of any size pass.
func Unambiguous(json []byte) error {
	json, err := Canonical(json)
	if err != nil {
		return err
	}
	var keys [limit.Nesting + 1]map[string]string // by depth: each folded key, as it was spelled
	dec := jsontext.NewDecoder(bytes.NewBuffer(json), jsontext.AllowDuplicateNames(true))
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fault.Invalid("", "%s", syntaxProblem(err))
		}
		depth := dec.StackDepth()
		switch parent, read := dec.StackIndex(depth); {
		case token.Kind() == '{':
			keys[depth] = map[string]string{}
		case parent == '{' && read%2 == 1:
			key := token.String()
			folded := strings.Map(foldCase, key)
			if other, clash := keys[depth][folded]; clash {
				return fault.Invalid("", "the keys %s and %s differ only in case", hint.Quote(other), hint.Quote(key))
			}
			keys[depth][folded] = key
		case token.Kind() == '0' && !survivesFloat(token.String()):
			return fault.Invalid("", "a 64-bit float cannot hold the number %s; send fewer digits, or a string", hint.Quote(token.String()))
		}
	}
}

// foldCase gives one rune for all that some parser takes for the same letter.
func foldCase(r rune) rune {
	r = unicode.ToLower(unicode.ToUpper(r))
	least := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		least = min(least, other)
	}
	return least
}

func survivesFloat(number string) bool {
	if !strings.ContainsAny(number, ".eE") {
		return true
	}
	f, err := strconv.ParseFloat(number, 64)
	return err == nil && significant(number) == significant(strconv.FormatFloat(f, 'e', -1, 64))
}

func significant(number string) string {
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		number = number[:i]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}
