package conformance

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// A plan is a document as a service knows it, which is not all of it.
type plan struct {
	Title string         `json:"title"`
	Parts map[string]int `json:"parts,omitempty"`
	Steps []planStep     `json:"steps,omitempty"`
	Owner struct{ Name string }
}

type planStep struct {
	ID   int  `json:"id"`
	Done bool `json:"done"`
}

// A scannedPlan is a plan for database/sql, which does not marshal by itself.
type scannedPlan struct{ plan }

func (p scannedPlan) Value() (driver.Value, error) {
	text, err := json.Marshal(p.plan)
	return string(text), err
}

func (p *scannedPlan) Scan(src any) error {
	return json.Unmarshal(fmt.Appendf(nil, "%s", src), &p.plan)
}

// documents makes a table whose row 1 holds a document.
func documents[V any](w *world, v *service, text string, config occ.TableConfig[cell[int64, V]], alter ...cellEdit[int64, V]) cells[int64, V] {
	w.Helper()
	sqlType := "json"
	if w.on(dburl.Postgres) {
		sqlType = "jsonb"
	}
	c := newCells(w, v, "bigint", sqlType, config, alter...)
	c.plainly("INSERT INTO %s (k) VALUES (1)")
	c.store(text)
	return c
}

// store is a plain writer of row 1's document.
func (c cells[K, V]) store(text string) {
	c.w.Helper()
	literal := "'" + text + "'"
	if c.w.on(dburl.SQLite) {
		literal = "CAST(" + literal + " AS BLOB)" // database/sql scans no text into a json.RawMessage
	}
	c.w.sql("UPDATE " + c.Name() + " SET version = version + 1, v = " + literal)
}

func (c cells[K, V]) holds(key K, want string) {
	c.w.Helper()
	c.w.equal("the document", string(respelled(c.w, c.text("v", key), nil)), string(respelled(c.w, want, nil)))
}

// respelled returns a document with sorted members and exact numbers, after any edit.
func respelled(w *world, text string, edit func(map[string]any)) json.RawMessage {
	w.Helper()
	var members map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if w.ok(decoder.Decode(&members)); edit != nil {
		edit(members)
	}
	data, err := json.Marshal(members)
	w.ok(err)
	return data
}

type rawCell = cell[int64, json.RawMessage]

// setting is a decision that sets one member of a document.
func (w *world) setting(name string, value any) func(context.Context, *rawCell) error {
	return func(_ context.Context, r *rawCell) error {
		r.V = respelled(w, string(r.V), func(members map[string]any) { members[name] = value })
		return nil
	}
}

func TestAWriteToADocumentKeepsWhatItsTypeDoesNotKnow(t *testing.T) {
	eachDriver(t, func(w *world) {
		d := w.desk(setup{})
		keepsUnknown(d, "a Scanner", func(p *scannedPlan) *plan { return &p.plan })
		keepsUnknown(d, "a pointer to one", func(p **scannedPlan) *plan { return &(*p).plan })
		if w.driver == "pgxpool" {
			keepsUnknown(d, "a struct", func(p *plan) *plan { return p })
			keepsUnknown(d, "a pointer to a struct", func(p **plan) *plan { return *p })
		}
	})
}

func keepsUnknown[V any](d *desk, name string, open func(*V) *plan, alter ...cellEdit[int64, V]) {
	d.part(name, func(w *world) {
		type row = cell[int64, V]
		const stored = `{"title":"%s","ledger":9007199254740993,"owner":{"name":"%[1]s","team":7},"steps":[{"id":1,"done":%v,"by":"x"}%s]}`
		c := documents(w, d.service, "{}", occ.TableConfig[row]{}, alter...)
		edit := func(r *row) {
			p := open(&r.V)
			p.Title, p.Owner.Name, p.Steps[0].Done = "new", "new", true
			p.Steps = append(p.Steps, planStep{ID: 2})
		}
		work := func(db *occ.DB, table *occ.Table[row, int64, any]) error {
			return failed(db.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				r, err := table.In(work).Get(ctx, 1)
				w.ok(err)
				edit(r)
				return nil
			}))
		}
		for way, write := range map[string]func() error{
			"an update": func() error { return failed(c.update(1, edit)) },
			"a lock":    func() error { return failed(c.update(1, edit, occ.Lock(time.Minute))) },
			"a work":    func() error { return work(d.DB, c.Table) },
			"a review":  func() error { return d.approve(c.propose(d, 1, edit)) },
			"a merge": func() error {
				return failed(c.update(1, func(r *row) {
					c.plainly("UPDATE %s SET n = n + 1, version = version + 1")
					edit(r)
				}, occ.DependsOn("v/title"), occ.MaxAttempts(1)))
			},
			"a transaction": func() error {
				tx, end := d.begin(0)
				return errors.Join(work(d.WithTx(tx), c.Table), end(true))
			},
		} {
			w.Log("by", way)
			c.store(fmt.Sprintf(stored, "old", false, ""))
			w.ok(write())
			c.holds(1, fmt.Sprintf(stored, "new", true, `,{"id":2,"done":false}`))
		}

		// A member that only others know may change during the decision, or the review.
		c.store(`{"title":"old","ledger":1}`)
		w.ok(failed(c.update(1, func(r *row) {
			c.store(`{"title":"old","ledger":2}`)
			open(&r.V).Title = "new"
		}, occ.DependsOn("v/title"), occ.MaxAttempts(1))))
		c.holds(1, `{"title":"new","ledger":2}`)
		r := c.propose(d, 1, func(r *row) { open(&r.V).Title = "newer" })
		c.store(`{"title":"new","ledger":3}`)
		w.ok(d.approve(d.show(r.ID)))
		c.holds(1, `{"title":"newer","ledger":3}`)
	})
}

func TestSharedCommitsKeepWhatADocumentsTypeDoesNotKnow(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, scannedPlan]
		c := documents(w, w.open(setup{}), `{"ledger":1,"parts":{"a":0}}`, occ.TableConfig[row]{ShareCommits: true})
		w.ok(errors.Join(together(8, func(int) error { return failed(c.update(1, func(r *row) { r.V.Parts["a"]++ })) })...))
		c.holds(1, `{"ledger":1,"parts":{"a":8}}`)
	})
}

func TestAMergedDocumentStaysTextInSQLite(t *testing.T) {
	eachDriver(t, func(w *world) {
		type row = cell[int64, scannedPlan]
		c := documents(w, w.open(setup{}), "{}", occ.TableConfig[row]{})
		c.plainly(`UPDATE %s SET v = '{"ledger":1}'`)
		w.ok(failed(c.update(1, func(r *row) { r.V.Title = "new" })))
		w.equal("the document", c.text("typeof(v) || v", 1), `text{"ledger":1,"title":"new"}`)
	}, "sqlite")
}

func TestADocumentInAMapKeepsItsNumbersExact(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, map[string]any]
		c := documents(w, w.open(setup{}), `{"big":9007199254740993,"fine":0.1000000000000000000001,"gone":1}`, occ.TableConfig[row]{})
		w.ok(failed(c.update(1, func(r *row) { r.V["new"] = true; delete(r.V, "gone") })))
		c.holds(1, `{"big":9007199254740993,"fine":0.1000000000000000000001,"new":true}`)

		// Both numbers are read as one float.
		c.store(`{"big":9007199254740992}`)
		w.ok(failed(c.update(1, func(r *row) { r.V["big"] = int64(1<<53 + 1) })))
		c.holds(1, `{"big":9007199254740993}`)
	}, "pgx", "pgbouncer")
}

// A sealedText is stored under the newest key, and read under any.
type sealedText string

type envelope struct {
	Key  int
	Text []int
}

func (s sealedText) Value() (driver.Value, error) {
	text, err := json.Marshal(envelope{2, mapped([]byte(s), func(b byte) int { return int(b) + 2 })})
	return string(text), err
}

func (s *sealedText) Scan(src any) error {
	var e envelope
	err := json.Unmarshal(fmt.Appendf(nil, "%s", src), &e)
	*s = sealedText(mapped(e.Text, func(n int) byte { return byte(n - e.Key) }))
	return err
}

type sealedNote struct{ sealedText }

func TestADocumentThatItsTypeRewritesIsWrittenWhole(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, sealedNote]
		c := documents(w, w.open(setup{}), `{"Key":1,"Text":[98]}`, occ.TableConfig[row]{})
		w.ok(failed(c.update(1, func(r *row) { r.V.sealedText += "b" })))
		w.equal("the note", c.get(1).V, sealedNote{"ab"})
	})
}

func TestEightAgentsOnSeparateMembersOfOneDocumentDecideOnceEach(t *testing.T) {
	each(t, func(w *world) {
		const before = `{"title":"t","ledger":9007199254740993,"parts":{"0":1,"1":1}}`
		const after = `{"title":"t","ledger":9007199254740993,"parts":{"0":2,"1":2,"2":2,"3":2,"4":2,"5":2,"6":2,"7":2}}`
		v := w.open(setup{})
		raw, typed := documents(w, v, before, occ.TableConfig[rawCell]{}), documents(w, v, before, occ.TableConfig[cell[int64, scannedPlan]]{})
		for _, write := range []func(part string, deciding func(), option occ.Option) error{
			func(part string, deciding func(), option occ.Option) error {
				return failed(raw.update(1, func(r *rawCell) {
					deciding()
					r.V = respelled(w, string(r.V), func(members map[string]any) { members["parts"].(map[string]any)[part] = 2 })
				}, option))
			},
			func(part string, deciding func(), option occ.Option) error {
				return failed(typed.update(1, func(r *cell[int64, scannedPlan]) { deciding(); r.V.Parts[part] = 2 }, option))
			},
		} {
			var decisions atomic.Int64
			meet := barrier(8)
			w.ok(errors.Join(together(8, func(i int) error {
				return write(fmt.Sprint(i), func() { decisions.Add(1); meet() }, occ.DependsOn("v/title", fmt.Sprint("v/parts/", i)))
			})...))
			w.equal("decisions", decisions.Load(), 8)
		}
		raw.holds(1, after)
		typed.holds(1, after)
	})
}

func TestADecisionOnAPathStandsUnlessWhatItReadOrWroteChanged(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		c := documents(w, v, "{}", occ.TableConfig[rawCell]{})
		for _, test := range []struct {
			depends, theirs string
			attempts        int
		}{
			{"v/o/x", `{"o":{"x":1,"y":2},"l":[1,1],"a/b":1,"mine":1}`, 1},
			{"v/o", `{ "mine":1, "l":[1,2], "o":{"y":1,"x":1} }`, 1},
			{"v/absent", `{"mine":1}`, 1},
			{"n", `{"mine":1}`, 1},
			{"v/o/x", `{"o":{"x":2,"y":1},"l":[1,1],"a/b":1,"mine":1}`, 2},
			{"v/o/x", `{"l":[1,1],"a/b":1,"mine":1}`, 2},
			{"v/o", `{"o":{"x":1,"y":2},"l":[1,1],"a/b":1,"mine":1}`, 2},
			{"v/l/0", `{"o":{"x":1,"y":1},"l":[1,2],"a/b":1,"mine":1}`, 2},
			{"v/a~1b", `{"o":{"x":1,"y":1},"l":[1,1],"a/b":2,"mine":1}`, 2},
			{"v/absent", `{"absent":null,"mine":1}`, 2},
			{"v", `{"o":{"x":1,"y":2},"l":[1,1],"a/b":1,"mine":1}`, 2},
			{"v/o", `{"o":{"x":1,"y":1},"l":[1,1],"a/b":1,"mine":2}`, 2},
		} {
			decide := meanwhile(func() { c.store(test.theirs) }, w.setting("mine", 2))
			for way, write := range map[string]func() (int, error){
				"an update": func() (int, error) {
					res, err := c.Update(w.ctx, 1, decide, occ.DependsOn(test.depends))
					return res.Attempts, err
				},
				"a work": func() (int, error) {
					res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
						r, err := c.In(work).Get(ctx, 1)
						w.ok(err)
						c.In(work).DependsOn(r, test.depends)
						return decide(ctx, r)
					})
					return res.Attempts, err
				},
			} {
				c.store(`{"o":{"x":1,"y":1},"l":[1,1],"a/b":1,"mine":1}`)
				attempts, err := write()
				w.ok(err)
				w.equal(fmt.Sprintf("attempts of %s on %s beside %s", way, test.depends, test.theirs), attempts, test.attempts)
				c.holds(1, string(respelled(w, test.theirs, func(members map[string]any) { members["mine"] = 2 })))
			}
		}
	})
}

func TestAWorkDependsOnPartOfARowThatItOnlyReads(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		c := documents(w, v, `{"rate":1,"other":1}`, occ.TableConfig[rawCell]{})
		for i, theirs := range []string{`{"rate":1,"other":2}`, `{"rate":2,"other":2}`} {
			res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				r, err := c.In(work).Get(ctx, 1)
				w.ok(err)
				c.In(work).DependsOn(r, "v/rate")
				a, err := v.accounts.In(work).Get(ctx, 1)
				w.ok(err)
				return meanwhile(func() { c.store(theirs) }, add(1))(ctx, a)
			})
			w.ok(err)
			w.equal("attempts beside "+theirs, res.Attempts, i+1)
		}
	})
}

func TestAPathThatTheTypeDoesNotShowExactlyStillCounts(t *testing.T) {
	each(t, func(w *world) {
		type row = cell[int64, scannedPlan]
		c := documents(w, w.open(setup{}), `{"owner":{"name":"a"}}`, occ.TableConfig[row]{})
		res, err := c.Update(w.ctx, 1, meanwhile(func() { c.store(`{"owner":{"name":"b"}}`) }, func(_ context.Context, r *row) error {
			r.V.Title = r.V.Owner.Name
			return nil
		}), occ.DependsOn("v/owner/name"))
		w.ok(err)
		w.equal("attempts and the title", []any{res.Attempts, res.Row.V.Title}, []any{2, "b"})
	})
}

func TestRulesJudgeTheMergedDocument(t *testing.T) {
	each(t, func(w *world) {
		c := documents(w, w.open(setup{}), `{"a":0,"b":0}`, occ.TableConfig[rawCell]{
			AuditValues: []string{"v"},
			Rules: []occ.Rule[rawCell]{occ.Check("at most 100", func(c occ.Change[rawCell]) error {
				var shares struct{ A, B int }
				if w.ok(json.Unmarshal(c.New.V, &shares)); shares.A+shares.B > 100 {
					return errRefused
				}
				return nil
			})},
		})
		w.is(failed(c.Update(w.ctx, 1, meanwhile(func() { c.store(`{"a":0,"b":60}`) }, w.setting("a", 60)), occ.DependsOn("v/a"))), errRefused)
		c.holds(1, `{"a":0,"b":60}`)

		res, err := c.Update(w.ctx, 1, meanwhile(func() { c.store(`{"a":0,"b":10}`) }, w.setting("a", 60)), occ.DependsOn("v/a"))
		w.ok(err)
		entry := c.history(1)[0]
		w.equal("the result, and the audited values", mapped([]json.RawMessage{res.Row.V, entry.Old["v"], entry.New["v"]}, func(text json.RawMessage) string {
			return string(respelled(w, string(text), nil))
		}), []string{`{"a":60,"b":10}`, `{"a":0,"b":10}`, `{"a":60,"b":10}`})
	})
}

func TestAPathThatCannotBeFollowedIsRefusedBeforeTheDecision(t *testing.T) {
	each(t, func(w *world) {
		c := documents(w, w.open(setup{}), "{}", occ.TableConfig[rawCell]{})
		for _, path := range []string{"n/a", "doc/a", "v/a~2", "/a"} {
			w.is(failed(c.update(1, func(*rawCell) { w.Error("a decision ran with " + path) }, occ.DependsOn(path))), occ.ErrInvalid)
			w.is(failed(c.v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				r, err := c.In(work).Get(ctx, 1)
				c.In(work).DependsOn(r, path)
				return err
			})), occ.ErrInvalid)
		}
	}, "sqlite")
}

func TestALaterAttemptSeesTheRowAndTheProposalOfTheOneBefore(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		var told []string
		decide := w.losing(2, func(ctx context.Context, a *account) error {
			if seen, proposed := occ.Previous[account](ctx); seen == nil || proposed == nil {
				told = append(told, fmt.Sprint(seen, proposed))
			} else {
				told = append(told, fmt.Sprint(seen.Balance, proposed.Balance))
				seen.Name, proposed.Name = "these are", "copies"
			}
			seen, _ := occ.Previous[item](ctx)
			w.equal("a row of another table", seen == nil, true)
			a.Balance *= 2
			return nil
		})
		res, err := v.accounts.Update(w.ctx, 1, decide)
		w.ok(err)
		w.equal("what each attempt was told", told, []string{"<nil> <nil>", "100 200", "101 202"})
		w.equal("the row", []any{res.Row.Name, res.Row.Balance}, []any{"one", 204})

		told = nil
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			a, err := v.accounts.In(work).Get(ctx, 2)
			w.ok(err)
			return decide(ctx, a)
		})))
		w.equal("what each attempt of a work was told", told, []string{"<nil> <nil>", "100 200", "101 202"})
	})
}

func TestADocumentInAColumnForTextKeepsWhatItsTypeDoesNotKnow(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for _, alter := range [][]cellEdit[int64, scannedPlan]{nil, {byHand[scannedPlan]}} {
			c := newCells(w, v, "bigint", "text", occ.TableConfig[planCell]{}, alter...)
			c.plainly("INSERT INTO %s (k, v) VALUES (1, ?), (2, ?)", `{"title":"old","ledger":1}`, `{ "title": "old" }`)
			// With nothing to keep, the text is the type's own, which a query may compare.
			for key, want := range map[int64]string{1: `{"title":"new","ledger":1}`, 2: `{"title":"new","Owner":{"Name":""}}`} {
				w.ok(failed(c.update(key, func(r *planCell) { r.V.Title = "new" })))
				w.equal("the text", c.text("v", key), want)
			}
		}
	})
}
