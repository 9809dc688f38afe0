package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"

	"github.com/occkit/occkit/occ"
)

// A feature is one thing that a caller does, through one front end.
type feature struct {
	name, through string
	// run does it once. N counts the runs from 1.
	run func(ctx context.Context, n int64) error
}

// The front ends.
const (
	viaGo      = "Go"
	viaHTTP    = "HTTP"
	viaMCP     = "MCP"
	viaPage    = "review page"
	viaCommand = "`occ history`"
)

// The accounts that have a purpose. A feature that names a version has one of its own, which is
// at version n in its nth run.
const (
	anyRow = 1 + iota
	otherRow
	rowWithHistory
	rowUpdatedByMCP
	rowAwaitedInGo
	rowAwaitedByHTTP
	rowAwaitedByMCP
	firstRowInReview
)

// pageSize is the number of items in each list that is timed.
const pageSize = 100

// features returns all that is timed. Command is the path of the occ command.
func (s *service[Row]) features(command string, entries int, review string) []feature {
	return slices.Concat(s.reads(), s.writes(), s.claims(), s.waits(), s.histories(command, entries), s.reviews(review))
}

// failure drops the result of a call.
func failure[T any](_ T, err error) error { return err }

func (s *service[Row]) reads() []feature {
	const get, find = "Get a row", "Find 100 rows"
	list := func(ctx context.Context, tx any) ([]Row, error) {
		return s.queries.list(ctx, tx, listParams{Limit: pageSize})
	}
	return []feature{
		{get, viaGo, func(ctx context.Context, _ int64) error { return failure(s.accounts.Get(ctx, anyRow)) }},
		{get, viaHTTP, s.sending("GET /accounts/1")},
		{get, viaMCP, s.calling("accounts_get", `{"key":{"id":1}}`)},
		{find, viaGo, func(ctx context.Context, _ int64) error { return failure(s.accounts.Find(ctx, list)) }},
		{find, viaHTTP, s.sending("GET /accounts?limit=100")},
		{find, viaMCP, s.calling("accounts_list", `{"limit":100}`)},
	}
}

// sending returns a run that always sends the same request.
func (s *service[Row]) sending(request string) func(context.Context, int64) error {
	return func(ctx context.Context, _ int64) error { return failure(s.send(ctx, request, "")) }
}

// calling returns a run that always makes the same call.
func (s *service[Row]) calling(tool, arguments string) func(context.Context, int64) error {
	return func(ctx context.Context, _ int64) error { return failure(s.call(ctx, tool, arguments)) }
}

func (s *service[Row]) deposit(ctx context.Context, id int64, options ...occ.Option) error {
	return failure(s.accounts.Update(ctx, id, func(_ context.Context, row *Row) error {
		*field[int64](row, "Balance")++
		return nil
	}, options...))
}

// writes each have an idempotency key.
func (s *service[Row]) writes() []feature {
	const update, insert, action = "Update", "Insert", "An action on two rows"
	const firstByGo, firstByHTTP, firstByMCP = 1 << 20, 2 << 20, 3 << 20 // the ids of new accounts
	const transferJSON = `{"from":1,"to":2}`
	return []feature{
		{update, viaGo, func(ctx context.Context, n int64) error { return s.deposit(ctx, anyRow, occ.Idempotent(newKey(), n)) }},
		{update, viaHTTP, func(ctx context.Context, n int64) error {
			return failure(s.send(ctx, "PATCH /accounts/1", fmt.Sprintf(`{"balance":%d}`, -n), "If-Match", "*", "Idempotency-Key", newKey()))
		}},
		{update, viaMCP, func(ctx context.Context, n int64) error {
			const arguments = `{"key":{"id":%d},"version":%d,"changes":{"balance":%[2]d},"idempotency_key":%q}`
			return failure(s.call(ctx, "accounts_update", fmt.Sprintf(arguments, rowUpdatedByMCP, n, newKey())))
		}},

		{insert, viaGo, func(ctx context.Context, n int64) error {
			create := func(ctx context.Context, tx any) (int64, error) {
				return s.queries.insert(ctx, tx, newAccount{firstByGo + n})
			}
			return failure(s.accounts.Insert(ctx, create, occ.Idempotent(newKey(), n)))
		}},
		{insert, viaHTTP, func(ctx context.Context, n int64) error {
			return failure(s.send(ctx, "POST /accounts", fmt.Sprintf(`{"id":%d}`, firstByHTTP+n), "Idempotency-Key", newKey()))
		}},
		{insert, viaMCP, func(ctx context.Context, n int64) error {
			return failure(s.call(ctx, "accounts_create", fmt.Sprintf(`{"values":{"id":%d},"idempotency_key":%q}`, firstByMCP+n, newKey())))
		}},

		{action, viaGo, func(ctx context.Context, _ int64) error {
			return failure(s.transfer.Run(ctx, transfer{anyRow, otherRow}, occ.Idempotent(newKey(), nil)))
		}},
		{action, viaHTTP, func(ctx context.Context, _ int64) error {
			return failure(s.send(ctx, "POST /transfer", transferJSON, "Idempotency-Key", newKey()))
		}},
		{action, viaMCP, func(ctx context.Context, _ int64) error {
			return failure(s.call(ctx, "transfer", fmt.Sprintf(`{"input":%s,"idempotency_key":%q}`, transferJSON, newKey())))
		}},
	}
}

func (s *service[Row]) claimAndFinish(ctx context.Context) error {
	return s.accounts.Claim(ctx, s.queries.keys, func(context.Context, Row) error { return nil })
}

func (s *service[Row]) claims() []feature {
	const claim = "Claim a row, and finish"
	return []feature{
		{claim, viaGo, func(ctx context.Context, _ int64) error { return s.claimAndFinish(ctx) }},
		{claim, viaHTTP, func(ctx context.Context, _ int64) error {
			claimed, err := decode[struct{ Lease string }](s.send(ctx, "POST /accounts/claim", "{}"))
			if err != nil {
				return err
			}
			return failure(s.send(ctx, "POST /accounts/release?finished=true", "", "Occ-Lease", claimed.Lease))
		}},
		{claim, viaMCP, func(ctx context.Context, _ int64) error {
			claimed, err := decode[struct{ Lease string }](s.call(ctx, "accounts_claim", fmt.Sprintf(`{"idempotency_key":%q}`, newKey())))
			if err != nil {
				return err
			}
			return failure(s.call(ctx, "accounts_release", fmt.Sprintf(`{"lease":%q,"finished":true}`, claimed.Lease)))
		}},
	}
}

func decode[T any](answer []byte, err error) (value T, _ error) {
	if err == nil {
		err = json.Unmarshal(answer, &value)
	}
	return value, err
}

func (s *service[Row]) waits() []feature {
	const wait = "Wait, and the update in Go that ends it"
	return []feature{
		{wait, viaGo, func(ctx context.Context, n int64) error {
			return s.wake(ctx, rowAwaitedInGo, func() error {
				return failure(s.accounts.Wait(ctx, rowAwaitedInGo, func(row Row) bool {
					s.noteLook()
					return *field[int64](&row, "Version") > n
				}))
			})
		}},
		{wait, viaHTTP, func(ctx context.Context, n int64) error {
			return s.wake(ctx, rowAwaitedByHTTP, func() error {
				return failure(s.send(ctx, fmt.Sprintf("GET /accounts/%d?after=%d", rowAwaitedByHTTP, n), ""))
			})
		}},
		{wait, viaMCP, func(ctx context.Context, n int64) error {
			return s.wake(ctx, rowAwaitedByMCP, func() error {
				return failure(s.call(ctx, "accounts_wait", fmt.Sprintf(`{"key":{"id":%d},"version":%d}`, rowAwaitedByMCP, n)))
			})
		}},
	}
}

// wake starts a waiter, updates its row once it has seen that, and waits for it to return.
func (s *service[Row]) wake(ctx context.Context, id int64, wait func() error) error {
	select {
	case <-s.looked: // left by an earlier call
	default:
	}
	done := make(chan error, 1)
	go func() { done <- wait() }()
	select {
	case <-s.looked:
	case err := <-done:
		return errors.Join(errors.New("a wait has ended before the write"), err)
	}
	if err := s.deposit(ctx, id); err != nil {
		return err
	}
	return <-done
}

// histories read a row that has so many entries.
func (s *service[Row]) histories(command string, entries int) []feature {
	const page = "History, 100 entries"
	all := "History, " + whole(entries) + " entries page by page"
	request := fmt.Sprintf("GET /accounts/%d/history?limit=100", rowWithHistory)

	inGo := func(ctx context.Context, cursor string) (int, string, error) {
		h, err := s.accounts.History(ctx, rowWithHistory, occ.Page{Cursor: cursor})
		return len(h.Entries), h.Next, err
	}
	byHTTP := func(ctx context.Context, cursor string) (int, string, error) {
		h, err := decode[struct {
			Entries []struct{}
			Next    string `json:"next_cursor"`
		}](s.send(ctx, request+"&cursor="+cursor, ""))
		return len(h.Entries), h.Next, err
	}
	return []feature{
		{page, viaGo, func(ctx context.Context, _ int64) error {
			return failure(s.accounts.History(ctx, rowWithHistory, occ.Page{}))
		}},
		{page, viaHTTP, s.sending(request)},
		{page, viaMCP, s.calling("accounts_history", fmt.Sprintf(`{"key":{"id":%d},"limit":100}`, rowWithHistory))},
		{page, viaCommand, func(ctx context.Context, _ int64) error {
			cmd := exec.CommandContext(ctx, command, "history", "accounts", strconv.Itoa(rowWithHistory), "--db", s.url) //nolint:gosec // the checkout's own
			if output, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, output)
			}
			return nil
		}},
		{all, viaGo, readingAll(entries, inGo)},
		{all, viaHTTP, readingAll(entries, byHTTP)},
	}
}

// readingAll returns a run that follows a list's cursors, and must find so many items.
func readingAll(want int, page func(ctx context.Context, cursor string) (items int, next string, _ error)) func(context.Context, int64) error {
	return func(ctx context.Context, _ int64) error {
		total, cursor := 0, ""
		for {
			items, next, err := page(ctx, cursor)
			if err != nil {
				return err
			}
			total, cursor = total+items, next
			if next == "" {
				break
			}
		}
		if total != want {
			return fmt.Errorf("%w: the pages have %d items, not %d", errWrongSum, total, want)
		}
		return nil
	}
}

// hold makes a write that needs approval, and returns the id of its review.
func (s *service[Row]) hold(ctx context.Context, id int64) (string, error) {
	_, err := s.accounts.Update(ctx, id, func(_ context.Context, row *Row) error {
		*field[string](row, "Note") = "gift"
		return nil
	})
	held, ok := errors.AsType[*occ.HeldError](err)
	if !ok {
		return "", errors.Join(errors.New("the write was not held"), err)
	}
	return held.ReviewID, nil
}

func (s *service[Row]) reviews(id string) []feature {
	const list, show, reject = "List the open reviews", "Show a review", "Hold a write, and reject it"
	return []feature{
		{list, viaGo, func(ctx context.Context, _ int64) error { return failure(s.db.Reviews(ctx, occ.ReviewQuery{})) }},
		{list, viaPage, s.sending("GET /reviews/")},
		{show, viaGo, func(ctx context.Context, _ int64) error { return failure(s.db.Review(ctx, id)) }},
		{show, viaPage, s.sending("GET /reviews/?review=" + id)},
		{reject, viaGo, func(ctx context.Context, _ int64) error {
			id, err := s.hold(ctx, otherRow)
			if err != nil {
				return err
			}
			return s.db.Reject(ctx, id, "ann", "no")
		}},
	}
}
