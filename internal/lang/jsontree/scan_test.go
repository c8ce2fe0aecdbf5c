package jsontree

import "testing"

func TestUnquotedSkipsStrings(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":["",1]}`: `{:[,1]}`, `["\"]",1]`: `[,1]`, `["\\",1]`: `[,1]`, `["\\\",]","é"]`: `[,]`, `[1,"a`: `[1,`, `["\`: `[`, `"`: ``,
	} {
		var got []byte
		for _, c := range Unquoted([]byte(text)) {
			got = append(got, c)
		}
		if string(got) != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
}
