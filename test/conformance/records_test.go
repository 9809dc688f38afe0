package conformance

import (
	"errors"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestAViolationInAnOccTableIsNotBlamedOnTheCaller(t *testing.T) {
	each(t, func(w *world) {
		plain, ruled := w.open(setup{}), w.open(rules(solvent))
		for range 3 {
			w.ok(failed(plain.accounts.Update(w.ctx, 1, add(1))))
		}
		unique := []string{"DELETE FROM occ_audit WHERE id > 1", "CREATE UNIQUE INDEX once ON occ_audit (attempts)"}
		w.alter(dialects{mysql: unique, sqlite: unique})
		for _, update := range []func() error{
			func() error { return failed(plain.accounts.Update(w.ctx, 1, add(1))) },
			func() error { return failed(plain.accounts.Update(w.ctx, 1, add(1), occ.Idempotent("key", nil))) },
			func() error { return failed(ruled.accounts.Update(w.ctx, 1, add(1), occ.Idempotent("key", nil))) },
		} {
			w.alter(dialects{postgres: []string{"ALTER TABLE occ_audit ALTER id RESTART WITH 1"}}) // as after a logical cut-over
			err := update()
			w.says(err, "occ_", "occ check")
			w.equal("whether it is the caller's fault", errors.Is(err, occ.ErrInvalid) || errors.Is(err, occ.ErrConflict), false)
		}
		w.rows("accounts WHERE id = 1 AND balance = 103", 1)
	})
}
