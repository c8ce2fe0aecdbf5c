package config

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/remit/remit/internal/hint"
)

var (
	// reference matches $${, which stands for ${, and anything else that opens with ${.
	reference = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	variable  = regexp.MustCompile(`^\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}$`)
)

// expand replaces ${VAR} and ${VAR:-default} in a value that is already parsed,
// so no variable can change the file's shape. What it puts in is not expanded again.
func (l *loader) expand(text, path string) (expanded string, ok bool) {
	before := len(l.problems)
	expanded = reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$${" {
			return "${"
		}
		match := variable.FindStringSubmatch(found)
		if match == nil {
			l.note(path, "has a ${ that names no variable%swrite ${NAME}, or $${ for the characters themselves", hint.Mark)
			return ""
		}
		value, set := l.env(match[1])
		switch fallback, has := strings.CutPrefix(match[2], ":-"); {
		case value == "" && has:
			return fallback
		case !set:
			l.note(path, "the environment variable %s is not set", match[1])
		}
		return value
	})
	return expanded, len(l.problems) == before
}

// override sets each single-valued setting that has a variable, such as REMIT_NATS_URL for nats.url.
func (l *loader) override(v reflect.Value, path string) {
	switch v.Kind() {
	case reflect.Map, reflect.Slice, reflect.Pointer:
	case reflect.Struct:
		names, fields := fieldsOf(v)
		for i, name := range names {
			l.override(fields[i], member(path, name))
		}
	default:
		name := "REMIT_" + strings.ToUpper(strings.ReplaceAll(path, ".", "_"))
		if text, _ := l.env(name); text != "" {
			l.origins[path] = origin{variable: name}
			l.scalar(text, v, path)
		}
	}
}
