package sqllex

import "testing"

func TestEachEngineEndsATokenInItsOwnPlace(t *testing.T) {
	for _, c := range []struct {
		dialect Dialect
		text    string
		want    Token
	}{
		{Postgres, `'it''s \' x`, Token{Kind: String, Text: `'it''s \'`}},
		{Postgres, `E'it\'s' x`, Token{Kind: String, Text: `E'it\'s'`}},
		{MySQL, `'it''s \' x`, Token{Kind: String, Text: `'it''s \' x`, Unterminated: true}},
		{Postgres, `$a$ $$ $a$ x`, Token{Kind: String, Text: `$a$ $$ $a$`}},
		{Postgres, `$12::int`, Token{Kind: Parameter, Text: `$12`}},
		{Postgres, `?|`, Token{Kind: Mark, Text: `?`}},
		{SQLite, `?2,`, Token{Kind: Parameter, Text: `?2`}},
		{MySQL, `$1 `, Token{Kind: Word, Text: `$1`}},
		{MySQL, `"a" x`, Token{Kind: String, Text: `"a"`}},
		{SQLite, `"a" x`, Token{Kind: QuotedName, Text: `"a"`}},
		{SQLite, `[it's] x`, Token{Kind: QuotedName, Text: `[it's]`}},
		{Postgres, `[1]`, Token{Kind: Mark, Text: `[`}},
		{Postgres, `/* a /* b */ c */ x`, Token{Kind: Comment, Text: `/* a /* b */ c */`}},
		{SQLite, `/* a /* b */ c */ x`, Token{Kind: Comment, Text: `/* a /* b */`}},
		{MySQL, `/*!50100 a */ x`, Token{Kind: VersionedComment, Text: `/*!50100 a */`}},
		{MySQL, `--1`, Token{Kind: Mark, Text: `-`}},
		{MySQL, "# a\nx", Token{Kind: Comment, Text: "# a"}},
		{Postgres, "--a\rx", Token{Kind: Comment, Text: "--a"}},
		{SQLite, "\uFEFFcreate", Token{Kind: Blank, Text: "\uFEFF"}},
		{SQLite, "größe,", Token{Kind: Word, Text: "größe"}},
	} {
		if got := c.dialect.Next(c.text); got != c.want {
			t.Errorf("%q: got %+v, want %+v", c.text, got, c.want)
		}
	}
}

func FuzzAQuotedNameIsOneTokenAndReadsBack(f *testing.F) {
	f.Add("it's \"a\" `name` \\")
	f.Fuzz(func(t *testing.T, name string) {
		for _, d := range []Dialect{SQLite, Postgres, MySQL} {
			quoted := d.Quote(name)
			if got := d.Next(quoted + " x"); got.Text != quoted || d.Name(got.Text) != name {
				t.Errorf("%q is read as %+v", quoted, got)
			}
		}
	})
}
