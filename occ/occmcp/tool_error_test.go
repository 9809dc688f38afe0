package occmcp_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occoffer"
)

func TestAToolOfTheServiceFailsAsTheOthersDo(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	var log strings.Builder
	c := config()
	c.Logger = slog.New(slog.NewTextHandler(&log, nil))

	type input struct {
		Do string `json:"do"`
	}
	type output struct{ Version int64 }
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "orders_own"}, func(ctx context.Context, req *mcp.CallToolRequest, in input) (*mcp.CallToolResult, output, error) {
		ctx, err := c.Identify(ctx, req)
		if err != nil {
			return nil, output{}, c.ToolError(ctx, req, err)
		}
		res, err := shop.Orders.Update(ctx, 101, func(_ context.Context, o *fixture.Order) error {
			switch in.Do {
			case "ship":
				o.Status = "shipped"
			case "gift":
				o.Note.String, o.Note.Valid = "gift", true
			case "refuse":
				return occoffer.Refuse("not today")
			case "fail":
				return errors.New(o.RiskNote)
			}
			return nil
		})
		return nil, output{res.Version}, c.ToolError(ctx, req, err)
	})

	alice := dial(t, server, "alice")
	alice.ok("own", `{"do":"nothing"}`)
	alice.fails("own", `{"do":"ship"}`, `{"error":"violation"`, "approved or cancelled")
	alice.fails("own", `{"do":"gift"}`, `{"error":"needs_review"`, `"review_id":"`)
	alice.fails("own", `{"do":"refuse"}`, `{"error":"invalid","message":"not today"}`)
	alice.fails("own", `{"do":"fail"}`, `{"error":"internal"`)
	dial(t, server, "").fails("own", `{"do":"nothing"}`, `{"error":"unauthorized"`)
	if !strings.Contains(log.String(), "tool=orders_own error=risk-high") {
		t.Errorf("the log is %s", &log)
	}

	req := &mcp.CallToolRequest{Params: &mcp.CallToolParamsRaw{}}
	once := c.ToolError(t.Context(), req, occ.ErrNotFound)
	if twice := c.ToolError(t.Context(), req, once); !errors.Is(twice, occ.ErrNotFound) || twice.Error() != once.Error() {
		t.Errorf("%v becomes %v", once, twice)
	}
}
