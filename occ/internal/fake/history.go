package fake

import (
	"fmt"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/session"
)

// History returns a session in which account 1 has entries such as "update 1 2 balance", oldest first.
func History(entries ...string) session.Session {
	db, s := New()
	db.With(func(d *Data) {
		for _, text := range entries {
			e := driver.Entry{ID: int64(len(d.Entries) + 1), OpID: dbformat.NewOpID(), TableName: "accounts", RowKey: "1", CreatedAt: time.Now().UnixMicro()}
			if n, _ := fmt.Sscan(text, &e.Operation, &e.VersionBefore, &e.VersionAfter, &e.Changed); n == 4 {
				e.Changed = `["` + strings.ReplaceAll(e.Changed, ",", `","`) + `"]`
			}
			d.Entries = append(d.Entries, e)
		}
	})
	return s
}
