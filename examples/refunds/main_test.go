package main

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// A testShop is a shop whose only open ticket is acme's, number 7.
type testShop struct {
	shop
	t       *testing.T
	pool    *sql.DB
	acme    context.Context
	reviews []string // their IDs, oldest first
}

func newTestShop(t *testing.T, refundCents int64) *testShop {
	t.Helper()
	pool, err := openPool(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, pool.Close()) })

	s := &testShop{t: t, pool: pool, acme: occ.WithTenant(t.Context(), "acme")}
	s.askModel = func(context.Context, string, string) (int64, error) { return refundCents, nil }
	must(t, s.open(t.Context(), pool, func(_ context.Context, r occ.Review) { s.reviews = append(s.reviews, r.ID) }))
	t.Cleanup(func() { must(t, s.db.Close()) })
	s.exec("DELETE FROM tickets WHERE id <> 7")
	return s
}

func (s *testShop) exec(statement string) {
	s.t.Helper()
	_, err := s.pool.ExecContext(s.t.Context(), statement)
	must(s.t, err)
}

func (s *testShop) want(query, want string) {
	s.t.Helper()
	var got string
	must(s.t, s.pool.QueryRowContext(s.t.Context(), query).Scan(&got))
	if got != want {
		s.t.Fatalf("%s gives %q, want %q", query, got, want)
	}
}

func (s *testShop) work() error { return s.claimTicket(s.t.Context(), "worker-1") }

func TestTheProgramPrintsWhatTheManualShows(t *testing.T) {
	var out strings.Builder
	must(t, run(t.Context(), &out))
	page, err := os.ReadFile("../../docs/refunds.md")
	must(t, err)
	if !strings.Contains(string(page), "$ go run ./examples/refunds\n"+out.String()+"```") {
		t.Errorf("docs/refunds.md does not show this output:\n%s", &out)
	}
}

func TestAHeldRefundWritesNothingAndWaitsForItsOwnTenant(t *testing.T) {
	s := newTestShop(t, 800)
	must(t, s.work())
	wantError(t, s.work(), occ.ErrNothingToClaim)
	s.want("SELECT count(*) FROM refunds", "0")
	s.want("SELECT count(*) FROM messages", "0")

	_, err := s.db.Review(occ.WithTenant(t.Context(), "globex"), s.reviews[0])
	wantError(t, err, occ.ErrNotFound)

	s.exec("UPDATE customers SET credit_cents = 900")
	must(t, s.approveLess(t.Context(), s.reviews[0]))
	s.want("SELECT credit_cents FROM customers WHERE id = 1", "300")
	s.want("SELECT count(*) FROM messages", "1")
}

func TestARefundThatIsSentBackIsDecidedAgainWithTheNote(t *testing.T) {
	s := newTestShop(t, 800)
	must(t, s.work())
	must(t, s.db.SendBack(s.acme, s.reviews[0], "ann", "half will do"))
	s.askModel = func(_ context.Context, _, note string) (int64, error) {
		return map[string]int64{"half will do": 400}[note], nil
	}
	must(t, s.work())
	s.want("SELECT cents FROM refunds", "400")
}

func TestARejectedRefundDeclinesItsTicket(t *testing.T) {
	s := newTestShop(t, 800)
	must(t, s.work())
	must(t, s.db.Reject(s.acme, s.reviews[0], "ann", "out of warranty"))
	must(t, s.work())
	s.want("SELECT status FROM tickets", "declined")
}

func TestARefundThatNobodyReviewsIsSetAside(t *testing.T) {
	s := newTestShop(t, 800)
	must(t, s.work())
	s.exec("UPDATE occ_reviews SET expires_at = created_at")
	must(t, s.work())
	s.want("SELECT status FROM tickets", "set_aside")
}

func TestATicketThatNamesAnotherTenantsCustomerIsSetAside(t *testing.T) {
	s := newTestShop(t, 100)
	s.exec("UPDATE tickets SET customer_id = 2")
	for range 3 {
		wantError(t, s.work(), occ.ErrNotFound)
	}
	must(t, s.work())
	s.want("SELECT status FROM tickets", "set_aside")
	s.want("SELECT credit_cents FROM customers WHERE id = 2", "1000")
}

func TestATicketThatIsClosedWhileTheModelThinksIsNotRefunded(t *testing.T) {
	s := newTestShop(t, 0)
	s.askModel = func(context.Context, string, string) (int64, error) {
		return 100, s.closeTicket(s.acme, 7, "declined")
	}
	must(t, s.work())
	s.want("SELECT count(*) FROM refunds", "0")
}

func TestAWorkerThatHasLostItsLeaseCannotRefund(t *testing.T) {
	for name, cents := range map[string]int64{"nor commit": 100, "nor ask for a review": 800} {
		t.Run(name, func(t *testing.T) {
			s := newTestShop(t, 0)
			errModel := errors.New("the model is down")
			s.askModel = func(context.Context, string, string) (int64, error) {
				s.exec("UPDATE occ_leases SET held_until = 1")
				s.askModel = func(context.Context, string, string) (int64, error) { return 0, errModel }
				wantError(t, s.claimTicket(t.Context(), "worker-2"), errModel) // which leaves the ticket open
				return cents, nil
			}
			wantError(t, s.work(), occ.ErrLeaseLost)
			s.want("SELECT count(*) FROM refunds", "0")
			s.want("SELECT count(*) FROM occ_reviews", "0")
		})
	}
}

func TestAFailedMessageIsSentAgainAndHoldsUpOnlyItsCustomer(t *testing.T) {
	s := newTestShop(t, 0)
	s.exec("INSERT INTO messages (customer_id, body) VALUES (1, 'first'), (1, 'second'), (2, 'other')")
	errTimeout := errors.New("no answer")
	var sent []string
	s.send = func(_ context.Context, key, _ string) error {
		sent = append(sent, key)
		if len(sent) == 1 {
			return errTimeout
		}
		return nil
	}
	relay := func() error { return s.claimMessage(t.Context()) }

	wantError(t, relay(), errTimeout)
	s.want("SELECT not_before > 0 FROM messages WHERE id = 1", "1")
	s.exec("UPDATE messages SET not_before = not_before + 3600 WHERE id = 1") // however slowly this test runs
	must(t, drain(relay))
	s.exec("UPDATE messages SET not_before = 0")
	must(t, drain(relay))
	if want := []string{"message-1", "message-3", "message-1", "message-2"}; !slices.Equal(sent, want) {
		t.Errorf("sent %q, want %q", sent, want)
	}
}

func TestAMessageThatAlwaysFailsIsGivenUp(t *testing.T) {
	s := newTestShop(t, 0)
	s.exec("INSERT INTO messages (customer_id, body) VALUES (1, 'first')")
	errRefused := errors.New("refused")
	s.send = func(context.Context, string, string) error { return errRefused }
	for range maxSends {
		wantError(t, s.claimMessage(t.Context()), errRefused)
		s.exec("UPDATE messages SET not_before = 0")
	}
	must(t, s.claimMessage(t.Context()))
	s.want("SELECT status FROM messages", "failed")
}
