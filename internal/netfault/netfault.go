// Package netfault is a proxy on loopback that breaks connections on purpose.
package netfault

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Fault is what happens to one message from a client. The zero Fault passes it on.
type Fault struct {
	// Delay holds the message back before anything else happens to it.
	Delay time.Duration
	// Cut closes the client's connection.
	Cut bool
	// Deliver gives the message to the server all the same, and drops the reply.
	Deliver bool
	// After, if not nil, holds the delivery back until it is closed, after the cut.
	After <-chan struct{}
}

// Traffic is what has passed through a proxy.
type Traffic struct {
	// Messages counts the writes of clients. Each is a round trip, unless it has no reply.
	Messages int64
	// Trips counts the replies that follow a message, however many writes either took.
	Trips int64
	// Sent and Received are the bytes from clients and to them.
	Sent, Received int64
}

// A Proxy stands before a database server.
type Proxy struct {
	// URL is the database's, by way of the proxy.
	URL string

	server    string
	intercept atomic.Pointer[func([]byte) Fault]
	rewrite   atomic.Pointer[func([]byte) []byte]
	faults    sync.RWMutex // read-locked by each delivery, which may start during Settle

	messages, trips, sent, received atomic.Int64
}

// New starts a proxy for a database URL. It stops when the test ends.
func New(t testing.TB, database string) *Proxy {
	t.Helper()
	u, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	p := &Proxy{server: u.Host}
	u.Host = listener.Addr().String()
	p.URL = u.String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// Intercept has fn asked about each message from now on, from many goroutines. Nil
// turns that off.
func (p *Proxy) Intercept(fn func() Fault) {
	if fn == nil {
		p.InterceptMessages(nil)
		return
	}
	p.InterceptMessages(func([]byte) Fault { return fn() })
}

// InterceptMessages is Intercept for a function that looks at the message.
func (p *Proxy) InterceptMessages(fn func(message []byte) Fault) { p.intercept.Store(&fn) }

// RewriteReplies has clients get what fn makes of each write of the server's, as if from
// a proxy that speaks the protocol. Nil turns that off.
func (p *Proxy) RewriteReplies(fn func(reply []byte) []byte) { p.rewrite.Store(&fn) }

// Settle waits until every message that was to be delivered has been answered.
func (p *Proxy) Settle() {
	p.faults.Lock()
	defer p.faults.Unlock()
}

// Measure returns the traffic of all clients while fn ran.
func (p *Proxy) Measure(fn func()) Traffic {
	before := Traffic{p.messages.Load(), p.trips.Load(), p.sent.Load(), p.received.Load()}
	fn()
	return Traffic{p.messages.Load() - before.Messages, p.trips.Load() - before.Trips, p.sent.Load() - before.Sent, p.received.Load() - before.Received}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server) //nolint:noctx // it ends with the client's connection
	if err != nil {
		return
	}
	defer server.Close()

	var muted, asked atomic.Bool
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		_, _ = io.Copy(writerFunc(func(reply []byte) (int, error) {
			if muted.Load() {
				return 0, io.EOF
			}
			if asked.Swap(false) {
				p.trips.Add(1)
			}
			n := len(reply)
			if fn := p.rewrite.Load(); fn != nil && *fn != nil {
				reply = (*fn)(reply)
			}
			p.received.Add(int64(len(reply)))
			_, err := client.Write(reply)
			return n, err
		}), server)
		_ = client.Close()
	}()
	_, _ = io.Copy(writerFunc(func(message []byte) (int, error) {
		p.messages.Add(1)
		asked.Store(true)
		p.sent.Add(int64(len(message)))
		var fault Fault
		if fn := p.intercept.Load(); fn != nil && *fn != nil {
			fault = (*fn)(message)
		}
		time.Sleep(fault.Delay)
		if !fault.Cut {
			return server.Write(message)
		}
		muted.Store(true)
		if fault.Deliver {
			p.faults.RLock()
			defer p.faults.RUnlock()
			if fault.After != nil {
				_ = client.Close()
				<-fault.After
			}
			_, _ = server.Write(message)
			select {
			case <-replied:
			case <-time.After(100 * time.Millisecond): // some messages have no reply
			}
		}
		return 0, io.EOF
	}), client)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
