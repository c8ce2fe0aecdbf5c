package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/codec"
	"github.com/remit/remit/internal/hint"
	"github.com/remit/remit/internal/limit"
)

// Env looks up an environment variable, as os.LookupEnv does.
type Env func(name string) (value string, ok bool)

// Load gives the defaults, overlaid by the file at path (if it is not empty) and then by the
// environment. The error lists every problem, one to a line, and never repeats a value.
func Load(path string, env Env) (*Config, error) {
	cfg, l := Default(), &loader{file: path, env: env, origins: map[string]origin{}}
	if path != "" {
		root, err := read(path)
		if err != nil {
			return nil, err
		}
		l.value(root, reflect.ValueOf(cfg).Elem(), "")
	}
	l.override(reflect.ValueOf(cfg).Elem(), "")
	if l.problems == nil {
		cfg.check(l.note)
	}
	if l.problems == nil {
		return cfg, nil
	}
	slices.SortStableFunc(l.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	lines := make([]string, len(l.problems))
	for i, p := range l.problems {
		lines[i] = p.text
	}
	return nil, errors.New(strings.Join(lines, "\n"))
}

func read(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit.SpecBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	if len(data) > limit.SpecBytes {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d MiB", path, limit.SpecBytes>>20)
	}
	root := &yaml.Node{}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "expected ','") && bytes.Contains(data, []byte("${")):
			return nil, fmt.Errorf("%s: %w%sinside { } or [ ], put quotes around a value with ${VAR}", path, err, hint.Mark)
		case err != nil:
			problem := codec.YAMLProblem(err, data)
			return nil, fmt.Errorf("%s:%d: %s", path, max(problem.Line, 1), problem.Problem)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case !root.IsZero():
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here%skeep one to a file", path, doc.Line, hint.Mark)
		default:
			root = doc.Content[0]
		}
	}
}

// A loader fills in a Config by reflection, so a new setting needs only its field.
type loader struct {
	file     string
	env      Env
	problems []problem
	// origins says where each setting was given, by its path.
	origins map[string]origin
}

type origin struct {
	line     int
	variable string
}

type problem struct {
	line int
	text string
}

func (l *loader) note(path, format string, args ...any) {
	at := l.origins[path]
	for around := path; at == (origin{}) && around != ""; at = l.origins[around] {
		around = around[:max(0, strings.LastIndexAny(around, ".["))]
	}
	where := cmp.Or(at.variable, l.file)
	if at.line > 0 {
		where = fmt.Sprintf("%s:%d", l.file, at.line)
	}
	parts := slices.DeleteFunc([]string{where, hint.Printable(path), fmt.Sprintf(format, args...)}, func(s string) bool { return s == "" })
	l.problems = append(l.problems, problem{at.line, strings.Join(parts, ": ")})
}
