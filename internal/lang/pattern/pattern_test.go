package pattern

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestMatchesAsRegexpDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(parts []string, most int) (text string) {
		for range random.IntN(most) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	syntax := strings.Fields(`a a b ab K é . ^ $ \b \B \A \z \n \w \pL [^a] [a-c] \x{FFFD} [^\x00-\x{10FFFF}] * + ? *? {2} {0} {1,3} {2,} | (a|b) (a*) (|a) (?:ab) (^a) (?i) (?m) (?s) ( )`)
	letters := []string{"a", "a", "b", "c", "k", "\u212a", "É", "é", " ", "\n", "\xff"}
	for range 10_000 {
		source, m := join(syntax, 7), &Matcher{}
		want, invalid := regexp.Compile(source)
		for range 10 {
			text := join(letters, 8)
			got, err := m.Match(source, text, func(int) error { return nil })
			if (err == nil) != (invalid == nil) || err == nil && got != want.MatchString(text) {
				t.Fatalf("%q on %q: %v, %v", source, text, got, err)
			}
		}
	}
}

func TestAMatchPaysForTheWorkThatItDoes(t *testing.T) {
	errSpent, text := errors.New("spent"), strings.Repeat("a", 100_000)
	for source, want := range map[string]error{`^[a-z]*$`: nil, `^.{1,1000}$`: nil, `needle.{1000}`: nil, `[a-z]{1000}!`: errSpent} {
		left := 8 * len(text)
		_, err := new(Matcher).Match(source, text, func(steps int) error {
			if left -= steps; left < 0 {
				return errSpent
			}
			return nil
		})
		if !errors.Is(err, want) || left < -2*stepsAtOnce {
			t.Errorf("%s: %v, with %d steps left", source, err, left)
		}
	}
}

func TestPatternsThatAreTooLargeAreNotCompiled(t *testing.T) {
	if _, err := new(Matcher).Match(strings.Repeat("a{1000}", 501), "", func(int) error { return nil }); !errors.Is(err, ErrSize) {
		t.Error(err)
	}
}
