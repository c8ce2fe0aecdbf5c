package jsontree

import (
	"bytes"
	"iter"
)

// Unquoted gives the bytes of a text that are outside its strings, with their offsets. The text need not be valid.
func Unquoted(text []byte) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for i := 0; i < len(text); i++ {
			if text[i] == '"' {
				i = closingQuote(text, i)
			} else if !yield(i, text[i]) {
				return
			}
		}
	}
}

// closingQuote gives the offset of the next quote that is not escaped, or else the text's length.
func closingQuote(text []byte, at int) int {
	for {
		length := bytes.IndexByte(text[at+1:], '"')
		if length < 0 {
			return len(text)
		}
		at += 1 + length
		if backslashes := at - len(bytes.TrimRight(text[:at], `\`)); backslashes%2 == 0 {
			return at
		}
	}
}
