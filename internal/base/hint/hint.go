// Package hint words the parts of an error that repeat or correct what a user
// typed. Whatever it repeats is bounded and has no control characters.
package hint

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Mark separates a problem from the suggestion that follows it.
const Mark = " - hint: "

const (
	quotedBytes = 120
	// longestName is past any name worth correcting.
	longestName = 80
	mostListed  = 8
)

// Split parts a message into its problem and its suggestion, if it has one.
func Split(message string) (problem, suggestion string) {
	if i := strings.LastIndex(message, Mark); i >= 0 {
		return message[:i], message[i+len(Mark):]
	}
	return message, ""
}

// Quote repeats a user's text.
func Quote(text string) string {
	if text = Cut(text, quotedBytes); strings.Contains(text, `"`) && strconv.CanBackquote(text) && Printable(text) == text {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}

// Clip bounds a message that may hold a user's text.
func Clip(text string, bytes int) string { return Printable(Cut(text, bytes)) }

// Cut shortens text to so many bytes, and marks that it did.
func Cut(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}

// Printable spells out the characters that a terminal would act on, or would not show.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Fold reduces snake_case, kebab-case, camelCase and PascalCase to one spelling.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Suggest gives Mark and the candidate that name was likely meant to be, or "".
func Suggest(name string, candidates []string) string {
	if len(name) > longestName {
		return ""
	}
	name = Fold(name)
	best, least := "", max(1, len(name)/3)+1
	for _, candidate := range candidates {
		if len(candidate) > longestName {
			continue
		}
		folded := Fold(candidate)
		d := distance(name, folded)
		if len(name) >= 4 && (strings.HasPrefix(folded, name) || strings.HasSuffix(folded, name)) {
			d = min(d, max(1, len(name)/3))
		}
		if d < least {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return Mark + "did you mean " + Quote(best) + "?"
}

// Choose is Suggest, falling back on a list of the candidates if they are few.
func Choose(name string, candidates []string) string {
	if s := Suggest(name, candidates); s != "" || len(candidates) == 0 || len(candidates) > mostListed {
		return s
	}
	return Mark + "use " + Clip(Or(candidates), mostListed*longestName)
}

// Slip reports whether two different names are likely one name and a mistyping of it.
// Names in a series, such as team-a and team-b or shop1 and shop2, are not.
func Slip(a, b string) bool {
	if Fold(a) == Fold(b) {
		return true
	}
	if len(a) > longestName || len(b) > longestName || distance(Fold(a), Fold(b)) > 1 {
		return false
	}
	longWords := func(name string) []string {
		words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
		return slices.DeleteFunc(words, func(word string) bool { return len(word) < 4 })
	}
	return !slices.Equal(longWords(a), longWords(b))
}

// Or lists alternatives: "a, b or c".
func Or(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// distance counts the insertions, deletions, changes and swaps between a and b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := 1
			if a[i] == b[j] {
				change = 0
			}
			row[j+1] = min(old[j+1]+1, row[j]+1, old[j]+change)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
