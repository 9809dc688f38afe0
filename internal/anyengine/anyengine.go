// Package anyengine lets one program use the tables that were generated for
// several engines, whose types differ only in their package. The examples and the
// conformance suite need that. A service has one engine, and does not.
package anyengine

import (
	"context"
	"reflect"

	"github.com/occkit/occkit/occ"
)

// Spec converts a generated Spec to one with the caller's types. R, K and D are the generated row,
// key and DBTX, and are inferred. The Spec's functions panic if Row and Key do not convert to R and K.
func Spec[Row, Key, DBTX, R, K, D any](s occ.Spec[R, K, D]) occ.Spec[Row, Key, DBTX] {
	return occ.Spec[Row, Key, DBTX]{
		Schema:   s.Schema,
		Name:     s.Name,
		Columns:  s.Columns,
		Key:      s.Key,
		Version:  s.Version,
		Writes:   s.Writes,
		Layout:   s.Layout,
		Triggers: s.Triggers,
		Get: func(ctx context.Context, tx DBTX, key Key) (Row, error) {
			row, err := s.Get(ctx, any(tx).(D), convert[K](key))
			return convert[Row](row), err
		},
		Update: func(ctx context.Context, tx DBTX, row Row) (Row, error) {
			stored, err := s.Update(ctx, any(tx).(D), convert[R](row))
			return convert[Row](stored), err
		},
		Delete: func(ctx context.Context, tx DBTX, row Row) error {
			return s.Delete(ctx, any(tx).(D), convert[R](row))
		},
	}
}

// convert is To(v), which Go does not allow between unrelated type parameters.
func convert[To, From any](v From) To {
	return reflect.ValueOf(v).Convert(reflect.TypeFor[To]()).Interface().(To)
}
