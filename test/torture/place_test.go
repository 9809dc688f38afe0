//go:build unix

package torture

import (
	"encoding/json"
	"fmt"

	"github.com/occkit/occkit/test/torture/history"
)

// A place is where the database keeps one slot of one bank.
type place struct{ bank, slot int }

// takenName belongs to an account outside every bank.
const takenName = history.Secret + "-taken"

func (p place) isHold() bool { return p.slot >= history.FirstHold && !p.isJob() }

func (p place) isJob() bool { return p.slot == history.Job }

func (p place) id() int64 { return int64(p.bank*history.FirstHold + p.slot + 1) }

func (p place) holdKey() holdKey {
	return holdKey{AccountID: place{p.bank, history.Guard}.id(), Name: fmt.Sprint(history.Secret, p.slot)}
}

func (p place) table() string {
	if p.isHold() {
		return "items"
	} else if p.isJob() {
		return "jobs"
	}
	return "accounts"
}

func (p place) balanceColumn() string {
	if p.isHold() {
		return "amount"
	}
	return "balance"
}

// auditKey is the row's key as the audit trail spells it.
func (p place) auditKey() string {
	if key := p.holdKey(); p.isHold() {
		return fmt.Sprintf("%d,%s", key.AccountID, key.Name)
	}
	return fmt.Sprint(p.id())
}

// slotOf undoes table and auditKey.
func slotOf(bank int, table, key string) (slot int) {
	for p := (place{bank, 0}); p.slot < history.Slots; p.slot++ {
		if p.table() == table && p.auditKey() == key {
			return p.slot
		}
	}
	panic("no row of the bank has this key")
}

func (p place) where() string {
	if key := p.holdKey(); p.isHold() {
		return fmt.Sprintf(" WHERE account_id = %d AND name = '%s'", key.AccountID, key.Name)
	}
	return fmt.Sprint(" WHERE id = ", p.id())
}

// into follows INSERT or REPLACE. Like code from before adoption, it names no version.
func (p place) into(balance int64) string {
	if key := p.holdKey(); p.isHold() {
		return fmt.Sprintf(" INTO items (account_id, name, amount) VALUES (%d, '%s', %d)", key.AccountID, key.Name, balance)
	} else if p.isJob() {
		return fmt.Sprintf(` INTO jobs (id, tenant, balance, doc) VALUES (%d, '%s', %d, '{"a": 0, "b": 0}')`,
			p.id(), history.Request{Bank: p.bank, Slot: p.slot}.Home(), balance)
	}
	return fmt.Sprintf(" INTO accounts (id, name, balance) VALUES (%d, '%s%[1]d', %[3]d)", p.id(), history.Secret, balance)
}

// query selects the fields of a history.Row.
func (p place) query() string {
	if p.isHold() {
		return "SELECT version, amount, '', '', 0, 0, '{}' FROM items" + p.where()
	} else if p.isJob() {
		return "SELECT version, balance, '', owner, beat, runs, doc FROM jobs" + p.where()
	}
	return "SELECT version, balance, status, owner, 0, 0, '{}' FROM accounts" + p.where()
}

func accountRow(a account) history.Row {
	return history.Row{Version: a.Version, Balance: a.Balance, Status: a.Status, Label: a.Owner}
}

func holdRow(h hold) history.Row { return history.Row{Version: h.Version, Balance: h.Amount} }

func setAccount(a *account, r history.Row) {
	a.Balance, a.Status, a.Owner = r.Balance, r.Status, r.Label
}

func setHold(h *hold, r history.Row) { h.Amount = r.Balance }

func jobRow(j job) history.Row {
	return history.Row{Version: j.Version, Balance: j.Balance, Label: j.Owner, Beat: j.Beat, Runs: j.Runs, Doc: members(j.Doc)}
}

func setJob(j *job, r history.Row) {
	j.Balance, j.Owner, j.Beat, j.Runs = r.Balance, r.Label, r.Beat, r.Runs
	if r.Doc != members(j.Doc) {
		j.Doc = fmt.Appendf(nil, `{"a":%d,"b":%d}`, r.Doc[0], r.Doc[1])
	}
}

func members(doc []byte) [2]int64 {
	var d struct{ A, B int64 }
	_ = json.Unmarshal(doc, &d) // a damaged one counts for nothing, which the checks notice
	return [2]int64{d.A, d.B}
}
