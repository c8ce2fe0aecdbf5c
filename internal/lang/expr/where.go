package expr

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/remit/remit/internal/base/hint"
)

// CheckWhere checks the constraint of a tool rule in a scope: CEL over `args`.
func CheckWhere(where string) error {
	if where == "" {
		return nil
	}
	p, err := Compile(where, "args")
	if err != nil {
		return err
	}
	return p.CheckBool()
}

// Allows reports whether a constraint lets a call through. An empty one does;
// any error denies. bound holds the values of the holes that BindWhere took out.
func Allows(where string, args any, bound []any) bool {
	if where == "" {
		return true
	}
	p, err := Compile(where, "args", "bound")
	if err != nil {
		return false
	}
	ok, err := p.Bool(Vars{"args": args, "bound": bound})
	return ok && err == nil
}

// ArgumentsRead gives what a constraint reads of `args`.
func ArgumentsRead(where string) *Reads {
	read := &Reads{}
	if p, err := Compile(where, "args", "bound"); err == nil {
		read.Add(p, "args")
	}
	return read
}

// BindWhere rewrites the holes in a task's constraint to bound[first],
// bound[first+1] and so on, and compiles what was in them.
func BindWhere(where string, first int, vars ...string) (string, []*Program, error) {
	var (
		// probe has no `bound` in it, so checking it stops authors from naming that list.
		rewritten, probe strings.Builder
		holes            []*Program
	)
	for i := 0; i < len(where); {
		next := i + 1
		switch rest := where[i:]; {
		case strings.HasPrefix(rest, holeOpen):
			rest = rest[len(holeOpen):]
			end := holeEnd(rest)
			if end < 0 {
				return "", nil, errUnclosed
			}
			hole, err := Compile(strings.TrimSpace(rest[:end]), vars...)
			if err != nil {
				return "", nil, err
			}
			fmt.Fprintf(&rewritten, "bound[%d]", first+len(holes))
			probe.WriteString("(args)")
			holes = append(holes, hole)
			i += len(holeOpen) + end + len(holeClose)
			continue
		case strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			next = i + len(comment)
		case rest[0] == '"' || rest[0] == '\'':
			if next = stringEnd(where, i); HasHole(where[i:next]) {
				return "", nil, errors.New("${{ }} is a value, so it cannot be inside quotes" +
					hint.Mark + `drop the quotes, or join with +, as in "/data/" + ${{ input.dir }}`)
			}
		}
		rewritten.WriteString(where[i:next])
		probe.WriteString(where[i:next])
		i = next
	}
	if err := CheckWhere(probe.String()); err != nil {
		return "", nil, errors.New(strings.Replace(err.Error(), hint.Quote(probe.String()), hint.Quote(where), 1))
	}
	if len(holes) > 0 {
		if _, err := Compile(rewritten.String(), "args", "bound"); err != nil {
			return "", nil, err
		}
	}
	return rewritten.String(), holes, nil
}

// boundValue matches what BindWhere puts in place of a hole, and not a field of that name.
var boundValue = regexp.MustCompile(`(^|[^\w.])bound\[(\d+)\]`)

// FillWhere puts values in place of the holes that BindWhere took out, for a person to read.
func FillWhere(where string, values []string) string {
	var filled strings.Builder
	for where != "" {
		code := len(where)
		if quote := strings.IndexAny(where, `"'`); quote >= 0 {
			code = quote
		}
		filled.WriteString(boundValue.ReplaceAllStringFunc(where[:code], func(match string) string {
			parts := boundValue.FindStringSubmatch(match)
			if i, err := strconv.Atoi(parts[2]); err == nil && i < len(values) {
				return parts[1] + values[i]
			}
			return match
		}))
		end := code
		if code < len(where) {
			end = stringEnd(where, code)
		}
		filled.WriteString(where[code:end])
		where = where[end:]
	}
	return filled.String()
}

func withinFunction() cel.EnvOption {
	return cel.Function("within", cel.Overload("within_string_string",
		[]*cel.Type{cel.StringType, cel.StringType}, cel.BoolType,
		cel.BinaryBinding(func(file, dir ref.Val) ref.Val {
			f, _ := file.(types.String)
			d, _ := dir.(types.String)
			if !plainPath(string(f)) || !plainPath(string(d)) || path.IsAbs(string(f)) != path.IsAbs(string(d)) {
				// An error rather than false, so that !within(…) denies too.
				return types.NewErr(`within needs two absolute or two relative paths, with no "..", "~", backslash or NUL`)
			}
			return types.Bool(within(path.Clean(string(f)), path.Clean(string(d))))
		})))
}

// plainPath refuses what a tool might resolve differently than we would: ".."
// depends on symbolic links, and the rest on the platform.
func plainPath(p string) bool {
	first, _, _ := strings.Cut(p, "/")
	return p != "" && !strings.ContainsAny(p, "\\\x00") && p[0] != '~' && !strings.Contains(first, ":") &&
		!strings.Contains("/"+p+"/", "/../")
}

func within(file, dir string) bool {
	return dir == "/" || dir == "." || file == dir || strings.HasPrefix(file, dir+"/")
}
