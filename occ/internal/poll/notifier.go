package poll

import (
	"sync"
	"sync/atomic"
)

// Notifier tell the waiters of this process of a write in it, ahead of any poll. They are
// only a hint. The zero value is ready.
type Notifier[K comparable] struct {
	listeners atomic.Int64 // so that a write costs nothing while nobody listens
	mu        sync.Mutex
	all       map[K]map[*func()]struct{}
}

// Listen has fn called on each Ring, until stop is. Fn must not block.
func (b *Notifier[K]) Listen(key K, fn func()) (stop func()) {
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

// Notify calls the listeners of a key.
func (b *Notifier[K]) Notify(key K) {
	if b.listeners.Load() == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for fn := range b.all[key] {
		(*fn)()
	}
}
