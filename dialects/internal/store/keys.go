package store

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
)

type keyQueries[Key, KeyToReplay, List any] interface {
	InsertKey(ctx context.Context, key, fingerprint, opID, rowKey []byte, version, ttl int64) error
	GetKey(ctx context.Context, key []byte) (Key, error)
	GetKeyToReplay(ctx context.Context, key []byte) (KeyToReplay, error)
	GetKeys(ctx context.Context, keys List) ([]Key, error)
	ExtendKeys(ctx context.Context, ttl int64, keys List) error
}

// keys adapts the queries on occ_keys.
type keys[Key ~driver.Key, KeyToReplay ~driver.KeyToReplay, List listType] struct {
	queries keyQueries[Key, KeyToReplay, List]
}

func (s keys[_, _, _]) InsertKey(ctx context.Context, k driver.Key, ttl int64) error {
	return s.queries.InsertKey(ctx, k.IdemKey, blob(k.Fingerprint), k.OpID, blob(k.RowKey), k.Version, ttl)
}

func (s keys[_, _, _]) GetKey(ctx context.Context, key []byte) (driver.Key, error) {
	return s.queries.GetKey(ctx, key)
}

func (s keys[Key, _, List]) GetKeys(ctx context.Context, keys [][]byte) ([]driver.Key, error) {
	rows, err := s.queries.GetKeys(ctx, list[List](keys))
	return convert(rows, func(k Key) driver.Key { return k }), err
}

func (s keys[_, _, _]) GetKeyToReplay(ctx context.Context, key []byte) (driver.Key, bool, error) {
	row, err := s.queries.GetKeyToReplay(ctx, key)
	k := driver.KeyToReplay(row)
	stored := driver.Key{
		IdemKey:     k.IdemKey,
		Fingerprint: k.Fingerprint,
		OpID:        k.OpID,
		RowKey:      k.RowKey,
		Version:     k.Version,
		ExpiresAt:   k.ExpiresAt,
	}
	return stored, k.Standby != 0, err
}

func (s keys[_, _, List]) ExtendKeys(ctx context.Context, ttl int64, keys [][]byte) error {
	return s.queries.ExtendKeys(ctx, ttl, list[List](keys))
}
