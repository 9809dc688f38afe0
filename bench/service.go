package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occoffer"
	"github.com/occkit/occkit/occ/occreview"
)

// A service is the table of accounts behind every front end, on a loopback port. All its columns
// are offered. It has one rule: a write that sets a note to "gift" needs approval.
type service[Row anyAccount] struct {
	db       *occ.DB
	url      string // of the database
	queries  *accountSQL[Row]
	accounts *occ.Table[Row, int64, any]
	transfer *occ.Action[transfer]
	server   *httptest.Server
	// looked gets a value, if it has room, each time that a caller is shown a row.
	looked chan struct{}
}

type transfer struct{ From, To int64 }

// openService opens the table alone. It lasts as long as the database's client.
func openService[Row anyAccount](ctx context.Context, db *database) (_ *service[Row], err error) {
	s := &service[Row]{url: db.url, queries: newAccountSQL[Row](db.engine), looked: make(chan struct{}, 1)}
	config := occ.Config{Logger: slog.New(slog.DiscardHandler), OnReview: func(context.Context, occ.Review) {}}
	if s.db, err = db.client.openOcc(ctx, config); err != nil {
		return nil, err
	}
	db.client.closers = append(db.client.closers, s.db.Close)
	gift := occ.RequireApproval("gift", func(c occ.Change[Row]) bool { return c.New != nil && *field[string](c.New, "Note") == "gift" })
	s.accounts, err = occ.NewTable(ctx, s.db, s.queries.spec(), occ.TableConfig[Row]{Rules: []occ.Rule[Row]{gift}})
	return s, err
}

// serve starts the front ends. The caller must close s.server.
func (s *service[Row]) serve() (err error) {
	if s.transfer, err = occ.NewAction(s.db, "transfer", s.decideTransfer); err != nil {
		return err
	}
	offer := s.offer()
	mux := http.NewServeMux()
	if err := errors.Join(s.mountHTTP(mux, offer), s.mountMCP(mux, offer), s.mountPage(mux)); err != nil {
		return err
	}
	s.server = httptest.NewServer(mux)
	s.server.Client().CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return nil
}

func (s *service[Row]) decideTransfer(ctx context.Context, w *occ.Work, in transfer) error {
	both, err := s.accounts.In(w).GetMany(ctx, []int64{in.From, in.To})
	if err != nil {
		return err
	}
	*field[int64](both[0], "Balance")--
	*field[int64](both[1], "Balance")++
	return nil
}

func (s *service[Row]) offer() *occoffer.Offer[Row, int64, any] {
	offer := &occoffer.Offer[Row, int64, any]{
		Table: s.accounts,
		Read:  s.queries.columns,
		Write: s.queries.writes,
		Visible: func(context.Context, Row) bool {
			s.noteLook()
			return true
		},
	}
	occoffer.AddFind(offer, "list", "List accounts.", s.queries.list)
	occoffer.AddCreate(offer, "Open an account.", s.queries.insert)
	occoffer.AddClaim(offer, "Claim an account.", func(ctx context.Context, tx any, p struct{ Limit int64 }) ([]Row, error) {
		return s.queries.list(ctx, tx, listParams{Limit: p.Limit})
	})
	return offer
}

func (s *service[Row]) noteLook() {
	select {
	case s.looked <- struct{}{}:
	default:
	}
}

func (s *service[Row]) mountHTTP(mux *http.ServeMux, offer *occoffer.Offer[Row, int64, any]) error {
	api, err := occhttp.New(s.db, occhttp.Config{Caller: func(*http.Request) (occ.Actor, error) { return actor, nil }})
	if err != nil {
		return err
	}
	return errors.Join(occhttp.Mount(api, mux, "/accounts", offer), occhttp.MountAction(api, mux, "/transfer", s.transfer, offer))
}

func (s *service[Row]) mountMCP(mux *http.ServeMux, offer *occoffer.Offer[Row, int64, any]) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil)
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
	config := occmcp.Config{
		Description: "The accounts of a bank.",
		Caller:      func(context.Context, *mcp.CallToolRequest) (occ.Actor, error) { return actor, nil },
	}
	return errors.Join(occmcp.AddOffer(server, offer, config), occmcp.AddAction(server, s.transfer, config, offer))
}

func (s *service[Row]) mountPage(mux *http.ServeMux) error {
	page, err := occreview.New(s.db, occreview.Config{Authorize: func(*http.Request) (string, error) { return "ann", nil }})
	if err == nil {
		mux.Handle("/reviews/", page)
	}
	return err
}

// send sends a request such as "GET /accounts/1", and fails unless that is carried out. It takes
// headers as names and values in turn.
func (s *service[Row]) send(ctx context.Context, request, body string, headers ...string) ([]byte, error) {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(ctx, method, s.server.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	for ; len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
	}
	response, err := s.server.Client().Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s: %s: %.300s", request, response.Status, answer)
	}
	return answer, err
}

// call calls an MCP tool, and returns its result. It sends JSON-RPC itself, so that no time is a client's.
func (s *service[Row]) call(ctx context.Context, tool, arguments string) ([]byte, error) {
	message := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	answer, err := s.send(ctx, "POST /mcp", message, "Accept", "application/json, text/event-stream")
	if err != nil {
		return nil, err
	}
	var reply struct {
		Result struct {
			IsError           bool
			StructuredContent json.RawMessage
		}
	}
	if err := json.Unmarshal(answer, &reply); err != nil {
		return nil, err
	}
	if reply.Result.IsError || reply.Result.StructuredContent == nil {
		return nil, fmt.Errorf("%s: %.300s", tool, answer)
	}
	return reply.Result.StructuredContent, nil
}
