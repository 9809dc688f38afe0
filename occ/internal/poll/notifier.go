package poll

import (
	"sync"
	"sync/atomic"
)

// A Notifier tells the waiters in this process of a write in this process, ahead of any poll. A
// notification is only a hint to look again. The zero value is ready to use.
type Notifier[K comparable] struct {
	// count is the number of listeners. While it is 0, a write does not even take the mutex.
	count     atomic.Int64
	mu        sync.Mutex
	listeners map[K]map[*func()]struct{}
}

// Listen has fn called on each Notify of a key, until stop is called. Fn must not block.
func (n *Notifier[K]) Listen(key K, fn func()) (stop func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners = map[K]map[*func()]struct{}{}
	}
	if n.listeners[key] == nil {
		n.listeners[key] = map[*func()]struct{}{}
	}
	n.listeners[key][&fn] = struct{}{}
	n.count.Add(1)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.count.Add(-1)
		delete(n.listeners[key], &fn)
		if len(n.listeners[key]) == 0 {
			delete(n.listeners, key)
		}
	}
}

// Notify calls the listeners of a key.
func (n *Notifier[K]) Notify(key K) {
	if n.count.Load() == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for fn := range n.listeners[key] {
		(*fn)()
	}
}
