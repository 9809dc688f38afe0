// Package service stands for the reader's own code, around the manual's Go blocks.
package service

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"expvar"
	"fmt"
	"log"
	"net/http"
	"slices"
	"store"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/dialects/postgres"
	"github.com/occkit/occkit/dialects/sqlite"
	board "github.com/occkit/occkit/examples/blackboard/store/postgres"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occauth"
	"github.com/occkit/occkit/occ/occhttp"
	"github.com/occkit/occkit/occ/occmcp"
	"github.com/occkit/occkit/occ/occoffer"
	"github.com/occkit/occkit/occ/occotel"
	"github.com/occkit/occkit/occ/occreview"
	"github.com/occkit/occkit/occ/occtest"
)

var (
	ctx context.Context
	err error

	pool             *pgxpool.Pool
	sqlitePool       *sql.DB
	db               *occ.DB
	orders, accounts *store.OrderTable
	budgets          *board.BudgetTable
	review           occ.Review
	held             *occ.HeldError
	res              occ.WorkResult
	tickets, refunds *store.OrderTable
	refundAction     *occ.Action[struct{ Cents int64 }]

	id, account int64
	requestID   string
	request     struct{ Cents int64 }
	ErrTooLate  error

	approve, markRefunded, credit func(context.Context, *store.Order) error
	lifecycle, ownership          occ.Rule[store.Order]
	askModel                      func(context.Context, store.Order) string
	pendingOrders                 func(context.Context, store.DBTX, int) ([]int64, error)
	notify                        func(context.Context, string)

	mux                        *http.ServeMux
	w                          http.ResponseWriter
	r                          *http.Request
	refund                     http.HandlerFunc
	api                        *occhttp.Middleware
	offer                      *occoffer.Offer[store.Order, int64, store.DBTX]
	authenticate, supervisorOf func(*http.Request) (string, error)
	authenticateCaller         occauth.Func
	verifyToken                func(context.Context, string) (struct {
		Name, Company string
		Roles         []string
	}, error)

	rival   *occtest.Rival
	service interface {
		Ship(context.Context, int64) error
	}
)
