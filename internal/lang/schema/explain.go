package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/remit/remit/internal/base/hint"
)

const (
	mostCauses = 5
	causeBytes = 200
)

func explainSchema(err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("refers to %s, but a schema never loads another%scopy it under $defs",
			hint.Quote(strings.TrimPrefix(load.URL, "remit:///")), hint.Mark)
	}
	if meta, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](meta.Err); ok {
			return errors.New("invalid JSON Schema: " + summarise(invalid, false) + suggest(invalid))
		}
	}
	return errors.New("invalid JSON Schema: " + hint.Clip(strings.ReplaceAll(err.Error(), location, ""), causeBytes))
}

// suggest corrects a misspelled keyword value, such as a type.
func suggest(err *jsonschema.ValidationError) string {
	for _, leaf := range leaves(err, nil) {
		if enum, ok := leaf.ErrorKind.(*kind.Enum); ok {
			words := make([]string, len(enum.Want))
			for i, word := range enum.Want {
				words[i] = fmt.Sprint(word)
			}
			return hint.Suggest(fmt.Sprint(enum.Got), words)
		}
	}
	return ""
}

func leaves(err *jsonschema.ValidationError, all []*jsonschema.ValidationError) []*jsonschema.ValidationError {
	if len(err.Causes) == 0 {
		return append(all, err)
	}
	for _, cause := range err.Causes {
		all = leaves(cause, all)
	}
	return all
}

// summarise lists the first few causes, in an order that does not vary. partial says that the check did not gather them all.
func summarise(err *jsonschema.ValidationError, partial bool) string {
	all := leaves(err, nil)
	slices.SortStableFunc(all, func(a, b *jsonschema.ValidationError) int {
		return slices.Compare(a.InstanceLocation, b.InstanceLocation)
	})
	printer := message.NewPrinter(language.English)
	var lines []string
	for _, leaf := range all[:min(len(all), mostCauses)] {
		if extra, ok := leaf.ErrorKind.(*kind.AdditionalProperties); ok {
			slices.Sort(extra.Properties)
		}
		line := hint.Clip(leaf.ErrorKind.LocalizedString(printer), causeBytes)
		if len(leaf.InstanceLocation) > 0 {
			line = "at " + hint.Clip("/"+strings.Join(leaf.InstanceLocation, "/"), causeBytes) + ": " + line
		}
		lines = append(lines, line)
	}
	if lines = slices.Compact(lines); len(all) > mostCauses && partial {
		lines = append(lines, "and more")
	} else if len(all) > mostCauses {
		lines = append(lines, fmt.Sprintf("and %d more", len(all)-mostCauses))
	}
	return strings.Join(lines, "; ")
}
