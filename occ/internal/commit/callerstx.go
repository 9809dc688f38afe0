package commit

import (
	"cmp"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/occkit/occkit/occ/internal/dbformat"
)

// A callersTx is a transaction of the service's own, in which calls have written revertible tables. The
// database commits those calls together, so their entries share one id, and a revert undoes all or none.
type callersTx struct {
	id []byte
	// entries counts those of its calls so far.
	entries atomic.Int64
}

// callersTxs has a *callersTx for each such transaction. Nothing tells occ when one ends, so the key is a
// weak pointer to the driver's object, and is deleted when that has been collected.
var callersTxs sync.Map

// callersTxOf returns the callersTx of a *sql.Tx or a pgx.Tx.
func callersTxOf(tx any) *callersTx {
	fresh := &callersTx{id: dbformat.NewOpID()}
	object := addressOf(reflect.ValueOf(tx))
	if object == nil {
		return fresh
	}
	key := weak.Make(object)
	known, wasKnown := callersTxs.LoadOrStore(key, fresh)
	if !wasKnown {
		runtime.AddCleanup(object, callersTxs.Delete, any(key))
	}
	return known.(*callersTx)
}

// addressOf returns the address that identifies a transaction, or nil. A pgx.Tx may wrap another: that of a pool
// does, so does one that is nested, and so may the service's own. It is the innermost that they all share.
func addressOf(tx reflect.Value) *byte {
	switch tx.Kind() {
	case reflect.Interface:
		return addressOf(tx.Elem())
	case reflect.Pointer:
		return cmp.Or(addressOf(tx.Elem()), (*byte)(tx.UnsafePointer()))
	case reflect.Struct:
		for i := range tx.NumField() {
			field := tx.Field(i)
			isWrappedTx := field.Kind() == reflect.Interface && field.Type().String() == "pgx.Tx"
			if isWrappedTx {
				return addressOf(field)
			}
		}
	}
	return nil
}

// joinCallersTx gives the transaction the id of the caller's own, if it is part of one and can be reverted.
func (x *transaction) joinCallersTx() {
	if x.session.Joined && x.writesRevertibleTable() {
		x.callersTx = callersTxOf(x.session.Tx)
		x.id = x.callersTx.id
	}
}

// countInCallersTx counts the entries of a transaction that has succeeded, if it is part of the caller's.
func (x *transaction) countInCallersTx() {
	if x.callersTx != nil {
		x.callersTx.entries.Add(int64(x.describeCommit().Entries))
	}
}
