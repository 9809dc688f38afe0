package poll

import (
	"sync"
	"sync/atomic"
)

// Bells tell the waiters of this process of a write in it, ahead of any poll. They are
// only a hint. The zero value is ready.
type Bells[K comparable] struct {
	listeners atomic.Int64 // so that a write costs nothing while nobody listens
	mu        sync.Mutex
	all       map[K]map[*func()]struct{}
}

// Listen has fn called on each Ring, until stop is. Fn must not block.
func (b *Bells[K]) Listen(key K, fn func()) (stop func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.all == nil {
		b.all = map[K]map[*func()]struct{}{}
	}
	if b.all[key] == nil {
		b.all[key] = map[*func()]struct{}{}
	}
	b.all[key][&fn] = struct{}{}
	b.listeners.Add(1)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.listeners.Add(-1)
		delete(b.all[key], &fn)
		if len(b.all[key]) == 0 {
			delete(b.all, key)
		}
	}
}

// Ring calls the listeners of a key.
func (b *Bells[K]) Ring(key K) {
	if b.listeners.Load() == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for fn := range b.all[key] {
		(*fn)()
	}
}
