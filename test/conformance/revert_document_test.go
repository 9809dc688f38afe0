package conformance

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestAMemberOfADocumentIsRestoredUnlessItHasBeenChanged(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		c := documents(w, v, `{"a":1,"b":{"x":1,"y":1},"c":1,"d":1}`, occ.TableConfig[rawCell]{Revertible: true})
		write := func(actor, name string, value any) {
			w.ok(failed(c.Update(w.ctx, 1, w.setting(name, value), as(actor))))
		}
		write("bot", "a", 2)
		write("bot", "b", json.RawMessage(`{"x":2,"y":1}`))
		write("bot", "c", 2)
		write("bot", "d", 2)
		write("bot", "added", true)
		write("ann", "b", json.RawMessage(`{"x":2,"y":3}`))
		write("ann", "c", 3)
		write("ann", "c", 2)
		c.store(`{"a":2,"b":{"x":2,"y":3},"c":2,"d":4,"added":true,"plain":1}`)

		w.revertsAs(v, "bot", "reverted, changed by SQL v, changed by ann v, reverted, reverted")
		c.holds(1, `{"a":1,"b":{"x":1,"y":3},"c":2,"d":4,"plain":1}`)
	})
}

func TestWhatAGoTypeLacksOfADocumentSurvivesARevert(t *testing.T) {
	each(t, func(w *world) {
		type namedCell = cell[int64, nameOnly]
		v := w.open(setup{})
		c := documents(w, v, `{"name":"old","ledger":7}`, occ.TableConfig[namedCell]{Revertible: true})
		w.ok(failed(c.Update(w.ctx, 1, func(_ context.Context, r *namedCell) error {
			r.V.Name = "bad"
			return nil
		}, as("bot"))))
		c.store(`{"name":"bad","ledger":8}`)
		w.ok(failed(c.Delete(w.ctx, 1, nil, as("bot"))))

		w.revertsAs(v, "bot", "reverted, reverted")
		c.holds(1, `{"name":"old","ledger":8}`)
	})
}
