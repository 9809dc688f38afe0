// Service serves orders and refunds over HTTP and MCP, beside the review page.
//
//	go run ./examples/service [--addr 127.0.0.1:8080] [--db URL] [--lease 30s] [--rogue]
//	go run ./examples/service --stdio NAME
//
// With --rogue, an agent has just made a dozen bad writes and hangs on an order, for you to put
// right on the review page.
//
// It drops and creates the tables example_orders, example_customers, example_tickets,
// example_refunds and example_notices. It believes whatever name and tenant a caller gives, so it
// listens on loopback only.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ/occauth"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the loopback `address` to listen on")
	url := flag.String("db", "", "postgres://…, mysql://user:password@host:port/name or sqlite:FILE (default: a temporary SQLite file)")
	agent := flag.String("stdio", "", "serve only MCP, on standard input and output, to the agent with this `name`")
	lease := flag.Duration("lease", 30*time.Second, "how long a claim lasts")
	withRogue := flag.Bool("rogue", false, "start with the bad writes of a rogue agent, to clean up on the review page")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *agent != "" {
		err = serveStdio(ctx, *url, *lease, callerNamed(*agent))
	} else {
		err = serveHTTP(ctx, *url, *lease, *addr, *withRogue, os.Stdout)
	}
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func serveHTTP(ctx context.Context, url string, lease time.Duration, addr string, withRogue bool, out io.Writer) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return fmt.Errorf("%w: choose another --addr", err)
	}
	defer func() { _ = listener.Close() }()
	tcp, isTCP := listener.Addr().(*net.TCPAddr)
	if !isTCP || !tcp.IP.IsLoopback() {
		return errors.New("the example checks no credentials, so --addr must be on loopback, such as 127.0.0.1:8080")
	}
	shop, err := openShop(ctx, url)
	if err != nil {
		return err
	}
	defer shop.Close()
	if withRogue {
		if err := letRogueLoose(ctx, shop); err != nil {
			return err
		}
	}
	handler, err := routes(shop, newOffers(shop, lease))
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "Orders   http://%[1]s/orders/101  (send Authorization: Bearer NAME, or NAME@TENANT)\n"+
		"OpenAPI  http://%[1]s/openapi.json\n"+
		"MCP      http://%[1]s/mcp\n"+
		"Reviews  http://%[1]s/reviews/  (sign in with any name, and no password)\n", listener.Addr())

	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	stopWatching := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stopWatching()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// serveStdio has one caller: whoever started the process.
func serveStdio(ctx context.Context, url string, lease time.Duration, agent occauth.Caller) error {
	shop, err := openShop(ctx, url)
	if err != nil {
		return err
	}
	defer shop.Close()
	onlyCaller := func(context.Context, http.Header) (occauth.Caller, error) { return agent, nil }
	server, err := tools(shop, newOffers(shop, lease), onlyCaller)
	if err != nil {
		return err
	}
	return server.Run(ctx, &mcp.StdioTransport{})
}
