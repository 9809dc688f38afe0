// Package netfault is a TCP proxy on loopback that breaks connections on purpose, for tests.
//
// The hardest failures for a database client are those that leave it in doubt, such as a COMMIT
// that reaches the server and whose reply is lost. A test cannot cause those with SQL. So it
// connects through a [Proxy], and chooses a [Fault] for each message that the client sends:
//
//	proxy.Intercept(func() netfault.Fault { return netfault.Fault{Cut: true, Deliver: true} })
//
// The proxy knows no protocol. A message is whatever one read from the connection returns.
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

	server    string // the real server's host and port
	intercept atomic.Pointer[func([]byte) Fault]
	rewrite   atomic.Pointer[func([]byte) []byte]
	// deliveries is read-locked while a message from a cut connection is delivered. It is
	// not a WaitGroup, since a delivery may start while Settle is waiting.
	deliveries sync.RWMutex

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
	p.deliveries.Lock()
	defer p.deliveries.Unlock()
}

// Measure returns the traffic of all clients while fn ran.
func (p *Proxy) Measure(fn func()) Traffic {
	before := p.total()
	fn()
	after := p.total()
	return Traffic{
		Messages: after.Messages - before.Messages,
		Trips:    after.Trips - before.Trips,
		Sent:     after.Sent - before.Sent,
		Received: after.Received - before.Received,
	}
}

// total returns the traffic since the proxy started.
func (p *Proxy) total() Traffic {
	return Traffic{Messages: p.messages.Load(), Trips: p.trips.Load(), Sent: p.sent.Load(), Received: p.received.Load()}
}

// A link is one client's connection, and the connection to the server that stands behind it.
type link struct {
	proxy          *Proxy
	client, server net.Conn

	cut           atomic.Bool   // no more replies may reach the client
	awaitingReply atomic.Bool   // the client has sent a message since the last reply
	repliesEnded  chan struct{} // closed when the server has hung up, or has replied after the cut
}

// serve copies in both directions, until either side hangs up or a fault cuts the connection.
func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server) //nolint:noctx // it ends with the client's connection
	if err != nil {
		return
	}
	defer server.Close()

	l := &link{proxy: p, client: client, server: server, repliesEnded: make(chan struct{})}
	go func() {
		defer close(l.repliesEnded)
		_, _ = io.Copy(writerFunc(l.forwardReply), server)
		_ = client.Close()
	}()
	_, _ = io.Copy(writerFunc(l.forwardMessage), client)
}

// forwardReply passes a reply from the server on to the client.
func (l *link) forwardReply(reply []byte) (int, error) {
	if l.cut.Load() {
		return 0, io.EOF
	}
	if l.awaitingReply.Swap(false) {
		l.proxy.trips.Add(1)
	}
	rewritten := reply
	if rewrite := l.proxy.rewrite.Load(); rewrite != nil && *rewrite != nil {
		rewritten = (*rewrite)(reply)
	}
	l.proxy.received.Add(int64(len(rewritten)))
	_, err := l.client.Write(rewritten)
	return len(reply), err
}

// forwardMessage passes a message from the client on to the server, unless its fault says otherwise.
func (l *link) forwardMessage(message []byte) (int, error) {
	l.proxy.messages.Add(1)
	l.awaitingReply.Store(true)
	l.proxy.sent.Add(int64(len(message)))

	var fault Fault
	if intercept := l.proxy.intercept.Load(); intercept != nil && *intercept != nil {
		fault = (*intercept)(message)
	}
	time.Sleep(fault.Delay)
	if !fault.Cut {
		return l.server.Write(message)
	}
	l.cut.Store(true)
	if fault.Deliver {
		l.deliver(message, fault.After)
	}
	return 0, io.EOF // which ends serve, and so closes both connections
}

// replyTimeout limits the wait for the reply to a delivered message, since some messages have none.
const replyTimeout = 100 * time.Millisecond

// deliver gives the server a message from a cut connection, and waits until it has replied.
// If after is not nil, it first hangs up on the client and waits for after to be closed.
func (l *link) deliver(message []byte, after <-chan struct{}) {
	l.proxy.deliveries.RLock()
	defer l.proxy.deliveries.RUnlock()
	if after != nil {
		_ = l.client.Close()
		<-after
	}
	_, _ = l.server.Write(message)
	select {
	case <-l.repliesEnded:
	case <-time.After(replyTimeout):
	}
}

// writerFunc makes a function an [io.Writer].
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
