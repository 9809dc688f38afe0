// Package govalue copies, compares and stores the value of a column, whatever its
// Go type. Assignment and == will not do: pgtype.Numeric shares its big.Int, an
// override may have unexported fields, and NaN never equals itself.
//
// Occ copies a row before a decision runs ([Unshare]), and compares the two afterwards to find what
// changed ([Same]). Two values that differ in Go may still be stored alike, as "1.50" and "1.5" are in a
// numeric column; [SurelyDiffer] says when the database need not be asked. A proposal that waits for a
// review is stored with [Encode], so that another process gets the very same values back.
//
// Most functions take an addressable reflect.Value, since methods may have pointer receivers.
package govalue

import (
	"database/sql"
	"math"
	"math/big"
	"reflect"
	"strings"
	"time"
	"unsafe"
)

var (
	timeType   = reflect.TypeFor[time.Time]()
	zoneType   = reflect.TypeFor[*time.Location]()
	bigIntType = reflect.TypeFor[big.Int]()
)

// isImmutable reports whether a type is immutable, and its pointers mean identity.
func isImmutable(t reflect.Type) bool {
	return t == timeType || t == zoneType || t.PkgPath() == "unique"
}

// isProtobufState reports whether a type is a protobuf message's inner state, which
// is shared, changes on reads, and is no part of the value.
func isProtobufState(t reflect.Type) bool {
	return strings.HasPrefix(t.PkgPath(), "google.golang.org/protobuf/internal/")
}

// field returns a field of an addressable struct, even an unexported one.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	if f.CanSet() {
		return f
	}
	return reflect.NewAt(f.Type(), unsafe.Pointer(f.UnsafeAddr())).Elem() //nolint:gosec // the field's own type and address
}

// Addressable returns a shallow copy of v that can be set.
func Addressable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// CopiesByAssignment reports whether assignment makes an independent copy of a type.
func CopiesByAssignment(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return isImmutable(t)
	case reflect.Array:
		return CopiesByAssignment(t.Elem())
	case reflect.Struct:
		if isImmutable(t) || isProtobufState(t) {
			return true
		}
		for i := range t.NumField() {
			if !CopiesByAssignment(t.Field(i).Type) {
				return false
			}
		}
	}
	return true
}

// A referent is what a pointer or a map refers to. Remembering referents ends cycles.
type referent struct {
	at unsafe.Pointer
	reflect.Type
}

// Unshare replaces all that an addressable v refers to with copies.
func Unshare(v reflect.Value) { copies{}.unshare(v) }

// copies has the copy that was made of each referent so far.
type copies map[referent]reflect.Value

func (seen copies) unshare(v reflect.Value) {
	t := v.Type()
	if isImmutable(t) || isProtobufState(t) || v.IsZero() {
		return
	}
	switch t.Kind() {
	case reflect.Struct:
		if CopiesByAssignment(t) || rescan(v) {
			return
		}
		for i := range t.NumField() {
			seen.unshare(field(v, i))
		}
	case reflect.Interface:
		v.Set(seen.clone(v.Elem()))
	case reflect.Slice:
		c := reflect.MakeSlice(t, v.Len(), v.Len())
		reflect.Copy(c, v)
		v.Set(c)
		fallthrough
	case reflect.Array:
		if !CopiesByAssignment(t.Elem()) {
			for i := range v.Len() {
				seen.unshare(v.Index(i))
			}
		}
	case reflect.Pointer, reflect.Map:
		v.Set(seen.copyReferent(v))
	}
}

// rescan copies a value the way that the driver made it, if its type can do that.
// Only the type knows which of its pointers lead to shared state, such as a keyring.
func rescan(v reflect.Value) bool {
	if !Has[sql.Scanner](v.Type()) {
		return false
	}
	c := reflect.New(v.Type()).Elem()
	x, ok := Driver(v)
	if !ok {
		return false
	}
	x = copies{}.clone(reflect.ValueOf(&x).Elem()).Interface() // Scan may keep what it is given
	if !Scan(c, x) || !Same(v, c) {
		return false
	}
	v.Set(c)
	return true
}

// copyReferent returns a copy of a pointer or a map, and the same copy each time that it meets one.
func (seen copies) copyReferent(v reflect.Value) reflect.Value {
	p := referent{v.UnsafePointer(), v.Type()}
	if c, ok := seen[p]; ok {
		return c
	}
	if v.Kind() == reflect.Pointer {
		seen[p] = Addressable(v.Elem()).Addr()
		seen.unshare(seen[p].Elem())
		return seen[p]
	}
	c := reflect.MakeMapWithSize(v.Type(), v.Len())
	seen[p] = c
	for key, elem := range v.Seq2() {
		c.SetMapIndex(key, seen.clone(elem))
	}
	return c
}

func (seen copies) clone(v reflect.Value) reflect.Value {
	c := Addressable(v)
	seen.unshare(c)
	return c
}

// Same reports whether two addressable values would be stored alike.
func Same(a, b reflect.Value) bool {
	if new(comparison).equal(a, b) {
		return true
	}
	// They may differ only in what the database never sees, such as a cache.
	x, err1 := sent(a)
	y, err2 := sent(b)
	switch {
	case err1 != nil || err2 != nil || x.IsValid() != y.IsValid():
		return false
	case !x.IsValid():
		return true
	case x.Type() != y.Type() || x.Type() == reflect.TypeFor[[]any]():
		x, y = standIn(x), standIn(y)
	}
	return x.Type() == y.Type() && new(comparison).equal(x, y)
}

// A comparison is a deep equality test. It remembers the pairs that it has entered, to end cycles.
type comparison struct{ entered map[[2]referent]bool }

func (c *comparison) equal(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Float32, reflect.Float64:
		x, y := a.Float(), b.Float()
		bothNaN := math.IsNaN(x) && math.IsNaN(y)
		return bothNaN || math.Float64bits(x) == math.Float64bits(y)
	case reflect.Struct:
		return c.structs(a, b)
	case reflect.Array:
		return c.elements(a, b)
	case reflect.Slice:
		if a.IsNil() != b.IsNil() || a.Len() != b.Len() { // nil is NULL, and empty is not
			return false
		}
		if a.Type().Elem().Kind() == reflect.Uint8 {
			return string(a.Bytes()) == string(b.Bytes())
		}
		return c.elements(a, b)
	case reflect.Interface:
		if a.IsNil() || b.IsNil() || a.Elem().Type() != b.Elem().Type() {
			return a.IsNil() && b.IsNil()
		}
		return c.equal(Addressable(a.Elem()), Addressable(b.Elem()))
	case reflect.Pointer, reflect.Map:
		return c.referents(a, b)
	case reflect.Func:
		return a.Pointer() == b.Pointer()
	}
	return a.Equal(b)
}

func (c *comparison) structs(a, b reflect.Value) bool {
	t := a.Type()
	switch {
	case t == timeType:
		// The offset counts: a column without a zone stores the wall clock.
		x, y := a.Addr().Interface().(*time.Time), b.Addr().Interface().(*time.Time)
		_, xOffset := x.Zone()
		_, yOffset := y.Zone()
		return x.Equal(*y) && xOffset == yOffset
	case t == bigIntType:
		return a.Addr().Interface().(*big.Int).Cmp(b.Addr().Interface().(*big.Int)) == 0
	case isProtobufState(t):
		return true
	}
	for i := range a.NumField() {
		if !c.equal(field(a, i), field(b, i)) {
			return false
		}
	}
	return true
}

func (c *comparison) elements(a, b reflect.Value) bool {
	for i := range a.Len() {
		if !c.equal(a.Index(i), b.Index(i)) {
			return false
		}
	}
	return true
}

func (c *comparison) referents(a, b reflect.Value) bool {
	pair := [2]referent{{a.UnsafePointer(), a.Type()}, {b.UnsafePointer(), b.Type()}}
	if pair[0] == pair[1] || c.entered[pair] {
		return true
	}
	if a.IsNil() || b.IsNil() || isImmutable(a.Type()) {
		return false
	}
	if c.entered == nil {
		c.entered = map[[2]referent]bool{}
	}
	c.entered[pair] = true
	if a.Kind() == reflect.Pointer {
		return c.equal(a.Elem(), b.Elem())
	}
	if a.Len() != b.Len() {
		return false
	}
	for key, x := range a.Seq2() {
		y := b.MapIndex(key)
		if !y.IsValid() || !c.equal(Addressable(x), Addressable(y)) {
			return false
		}
	}
	return true
}
