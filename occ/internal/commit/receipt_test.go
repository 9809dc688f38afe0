package commit

import (
	"strings"
	"testing"
)

func TestOnlyTheEditsAreTakenOutOfAKey(t *testing.T) {
	const edits = `,"edits":[{"field":"Name","from":"a","to":"b"}]`
	alias := strings.Repeat("\xfe", 32)
	for name, rowKey := range map[string]string{
		"a work":           `{"rows":[{"table":"t","text":"1","op":"update","version":2}],"reviewer":"ann"` + edits + `}`,
		"an edited update": alias + `{"reviewer":"ann"` + edits + `}`,
		"an update":        alias,
		"an insert":        `[7]`,
		"nothing":          "",
	} {
		want := strings.Replace(rowKey, edits, "", 1)
		got, hadEdits := WithoutEdits([]byte(rowKey))
		if string(got) != want || hadEdits != (want != rowKey) {
			t.Errorf("%s: got %q and %t, want %q", name, got, hadEdits, want)
		}
	}
}
