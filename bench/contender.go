package main

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"

	"github.com/occkit/occkit/occ"
)

// An account is the row that each engine's sqlc model converts to.
type account = struct {
	ID                  int64
	Owner, Status, Note string
	Balance, Version    int64
}

// A board is the same for the table with a JSON column.
type board = struct {
	ID      int64
	Doc     string
	Version int64
}

// An operation reads an account and adds 1 to its balance, unless its contender
// says otherwise.
type operation func(ctx context.Context, id int64) error

// A contender is one way to do a load's work.
type contender struct {
	name string
	db   *database
	// updates counts the rows that one operation updates, and writes is what it stores with each.
	updates int
	writes  writes
	open    func(context.Context, *client) (operation, error)
}

func (c contender) named(name string) contender {
	c.name = name
	return c
}

// errMoved is a peer's conflict. The peers that can meet one run only on quiet rows.
var errMoved = errors.New("the row's version moved")

// oneRow turns the result of a versioned update into an error.
func oneRow(affected int64, err error) error {
	if err == nil && affected != 1 {
		return errMoved
	}
	return err
}

var actor = occ.Actor{ID: "agent-1", Model: "m-2026-11"}

// A request is what an idempotency key stands for.
type request struct{ Account, Amount int64 }

func random16() (b [16]byte) {
	binary.BigEndian.PutUint64(b[:], rand.Uint64())
	binary.BigEndian.PutUint64(b[8:], rand.Uint64())
	return b
}

// newKey returns an idempotency key that is as scattered as a random UUID.
func newKey() string {
	b := random16()
	return hex.EncodeToString(b[:])
}
