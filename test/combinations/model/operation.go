package model

import "fmt"

// A Form is the call of occkit that an operation makes.
type Form int

// The forms. With the option [Works] or [Actions], the first three are units of work instead.
const (
	Update Form = iota
	Delete
	Insert
	Work
	Claim
	Approve
	Reject
	SendBack
	Inspect
	Revert
	Evict
	Erase
)

// An Operation is something that a service does.
type Operation struct {
	Form  Form
	Table string

	text  string
	needs Features
	// topic groups the operations that are likely to disturb each other.
	topic string
	// uses holds all that the decision reads or assigns in a row. It is what DependsOn names.
	uses []field
	// decide is the service's decision. It runs in occkit and in the model alike.
	decide func(d *Decision, s Step)
}

var (
	deposit = &Operation{
		text: "deposits $n in account $id", Table: Accounts, topic: "money", uses: []field{amount},
		decide: change(func(d *Decision, s Step, account *Row) {
			account.Amount += s.N
			d.paidIn = s.N
		}),
	}
	withdraw = &Operation{
		text: "withdraws $n from account $id", Table: Accounts, topic: "money", uses: []field{amount},
		decide: change(func(d *Decision, s Step, account *Row) {
			d.Refused = account.Amount < s.N
			account.Amount -= s.N
			d.paidIn = -s.N
		}),
	}
	annotate = &Operation{
		text: "notes the amount of account $id", Table: Accounts, topic: "money", uses: []field{amount, note},
		decide: change(func(_ *Decision, s Step, account *Row) {
			account.Note = fmt.Sprintf("%s saw %d in step %d", s.Caller.User, account.Amount, s.Label)
		}),
	}
	transfer = &Operation{
		text: "moves $n from account $id to account $other", Form: Work, Table: Accounts, needs: Works,
		topic: "money", uses: []field{amount},
		decide: func(d *Decision, s Step) {
			from, to := d.get(s.ID), d.get(s.Other)
			if from == nil || to == nil || from.Amount < s.N {
				d.Refused = true
				return
			}
			from.Amount -= s.N
			to.Amount += s.N
		},
	}
	// moveHalf has another effect whenever the first account has moved.
	moveHalf = &Operation{
		text: "moves half of account $id to account $other", Form: Work, Table: Accounts, needs: Works,
		topic: "money", uses: []field{amount},
		decide: func(d *Decision, s Step) {
			from, to := d.get(s.ID), d.get(s.Other)
			if from == nil || to == nil {
				d.Refused = true
				return
			}
			half := from.Amount / 2
			from.Amount -= half
			to.Amount += half
		},
	}
	refund = &Operation{
		text: "refunds $n from account $id as item $other", Form: Work, Table: Accounts, needs: Actions,
		topic: "money", uses: []field{amount},
		decide: change(func(d *Decision, s Step, account *Row) {
			d.Refused = account.Amount < s.N
			account.Amount -= s.N
			d.paidIn = -s.N
			d.insert(Items, Row{ID: s.Other, Parent: s.ID, Amount: s.N})
		}),
	}
	compare = &Operation{
		text: "reads accounts $id and $other", Form: Work, Table: Accounts, needs: Works,
		topic: "money", uses: []field{amount},
		decide: func(d *Decision, s Step) {
			d.get(s.ID)
			d.get(s.Other)
		},
	}
	heartbeat = &Operation{
		text: "sets the beat of account $id", Table: Accounts, topic: "beat", uses: []field{beat},
		decide: change(func(_ *Decision, _ Step, account *Row) {
			account.Beat++
		}),
	}
	editSummary = &Operation{
		text: "edits doc/summary of account $id", Table: Accounts, needs: Documents,
		topic: "document", uses: []field{summary},
		decide: change(func(_ *Decision, s Step, account *Row) {
			account.Doc.Summary += fmt.Sprint(s.Caller.User, s.Label)
		}),
	}
	editNotes = &Operation{
		text: "edits doc/notes of account $id", Table: Accounts, needs: Documents,
		topic: "document", uses: []field{notes},
		decide: change(func(_ *Decision, s Step, account *Row) {
			account.Doc.Notes += fmt.Sprint(s.Caller.User, s.Label)
		}),
	}
	// sumItems relies on the whole account as the guard of its items, so it never has DependsOn.
	sumItems = &Operation{
		text: "sets the total of account $id to the sum of its items", Table: Accounts, needs: Guards, topic: "items",
		decide: change(func(d *Decision, s Step, account *Row) {
			account.Total = d.sumOfItems(s.ID)
		}),
	}
	addItem = &Operation{
		text: "inserts item $id of $n under account $other", Form: Insert, Table: Items, needs: Guards, topic: "items",
		decide: func(d *Decision, s Step) {
			d.insert(Items, Row{ID: s.ID, Parent: s.Other, Amount: s.N})
		},
	}
	raiseItem = &Operation{
		text: "raises item $id by $n", Table: Items, needs: Guards, topic: "items", uses: []field{amount},
		decide: change(func(_ *Decision, s Step, item *Row) {
			item.Amount += s.N
		}),
	}
	removeItem = &Operation{
		text: "deletes item $id", Form: Delete, Table: Items, needs: Guards, topic: "items",
		decide: change(func(d *Decision, _ Step, _ *Row) {
			d.Changes[0].Deletes = true
		}),
	}
	closeAccount = &Operation{
		text: "deletes account $id", Form: Delete, Table: Accounts, needs: Recreation, topic: "keys",
		decide: change(func(d *Decision, _ Step, account *Row) {
			d.Changes[0].Deletes = true
			d.paidIn = -account.Amount
		}),
	}
	openAccount = &Operation{
		text: "inserts account $id", Form: Insert, Table: Accounts, needs: Recreation, topic: "keys",
		decide: func(d *Decision, s Step) {
			d.insert(Accounts, Row{ID: s.ID, Amount: openingAmount})
			d.paidIn = openingAmount
		},
	}

	claim    = &Operation{text: "claims account $id", Form: Claim, Table: Accounts, needs: Claims, topic: "claims"}
	approve  = &Operation{text: "approves the review $n before the newest", Form: Approve, needs: Gates}
	reject   = &Operation{text: "rejects the review $n before the newest", Form: Reject, needs: Gates}
	sendBack = &Operation{text: "sends back the review $n before the newest", Form: SendBack, needs: SendBacks}
	inspect  = &Operation{text: "reads all rows, history, reviews and leases", Form: Inspect}
	revert   = &Operation{text: "reverts the writes of $of", Form: Revert, needs: Reverts}
	evict    = &Operation{text: "evicts the holders of account $id", Form: Evict, Table: Accounts, needs: Evictions}
	erase    = &Operation{text: "erases the records of account $id", Form: Erase, Table: Accounts, needs: Erasures}
)

// operations holds those that are drawn at random. One that is listed twice is drawn twice as often.
var operations = []*Operation{
	deposit, withdraw, withdraw, annotate, transfer, transfer, moveHalf, moveHalf, refund, refund, compare, heartbeat, heartbeat,
	editSummary, editNotes, sumItems, sumItems, sumItems, addItem, addItem, raiseItem, removeItem,
	closeAccount, closeAccount, openAccount, claim, approve, reject, inspect,
}

// change returns a decision on the step's one row, which refuses if there is none.
func change(edit func(d *Decision, s Step, row *Row)) func(*Decision, Step) {
	return func(d *Decision, s Step) {
		row := d.get(s.ID)
		if row == nil {
			d.Refused = true
			return
		}
		edit(d, s, row)
	}
}
