package occmcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// NewHandler serves a server over streamable HTTP, to clients of the current revision of MCP and
// of earlier ones. It keeps no sessions, so any process can answer any request. A tool's context
// is cancelled when its client hangs up, which ends a wait.
//
// A request from a web page is refused, unless the page is the service's own or has one of the
// trusted origins, such as "https://app.example.com". The handler checks no credentials: wrap it
// in what does, such as the SDK's auth.RequireBearerToken.
func NewHandler(server *mcp.Server, trustedOrigins ...string) (http.Handler, error) {
	if server == nil {
		return nil, errors.New("occmcp: there is no server to make a handler for")
	}
	h := &handler{}
	for _, origin := range trustedOrigins {
		if _, isOrigin := parseOrigin(origin); !isOrigin {
			return nil, fmt.Errorf(`occmcp: %q is not an origin: give a scheme and a host with no path or wildcard, as in "https://app.example.com"`, origin)
		}
		h.trustedOrigins = append(h.trustedOrigins, strings.ToLower(origin))
	}

	server.AddReceivingMiddleware(cancelWithRequest)
	h.transport = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless:                    true,
		JSONResponse:                 true,
		PropagateRequestCancellation: true,
		// The SDK's guard against DNS rebinding covers only loopback, where it also refuses all
		// that a reverse proxy on the same machine passes on. allowsOrigin takes its place.
		DisableLocalhostProtection: true,
	})
	return h, nil
}

type handler struct {
	transport      http.Handler
	trustedOrigins []string
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.allowsOrigin(r) {
		http.Error(w, "Forbidden: this Origin is not among those that the service gave to occmcp.NewHandler", http.StatusForbidden)
		return
	}
	ctx := context.WithValue(r.Context(), requestContextKey{}, r.Context())
	h.transport.ServeHTTP(w, r.WithContext(ctx))
}

// allowsOrigin reports whether a request comes from no web page, or from one that may call tools.
// Every message is a POST, with which a browser always sends Origin.
//
// It is stricter than [http.CrossOriginProtection], which lets any page call its own host. By DNS
// rebinding, a stranger's host name can come to mean this server.
func (h *handler) allowsOrigin(r *http.Request) bool {
	origin := strings.ToLower(r.Header.Get("Origin"))
	if origin == "" || slices.Contains(h.trustedOrigins, origin) {
		return true
	}
	page, isOrigin := parseOrigin(origin)
	return isOrigin && strings.EqualFold(page.Host, r.Host) && cannotBeRebound(page)
}

// cannotBeRebound reports whether a page's host is one that DNS has no say in, or is proven by
// a certificate.
func cannotBeRebound(page *url.URL) bool {
	_, err := netip.ParseAddr(page.Hostname())
	isAddress := err == nil
	return isAddress || page.Hostname() == "localhost" || page.Scheme == "https"
}

// parseOrigin parses a URL that has a scheme, a host, and nothing else.
func parseOrigin(origin string) (u *url.URL, isOrigin bool) {
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" || strings.Contains(u.Host, "*") {
		return nil, false
	}
	return u, strings.EqualFold(origin, u.Scheme+"://"+u.Host)
}

// requestContextKey is the key under which a call's context holds that of its HTTP request.
type requestContextKey struct{}

// cancelWithRequest ends a tool call with its HTTP request. The SDK does so only for clients of
// the revision 2026-07-28, since earlier ones can resume a stream. With no sessions, none can.
func cancelWithRequest(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		requestCtx, isOverHTTP := ctx.Value(requestContextKey{}).(context.Context)
		if !isOverHTTP || method != "tools/call" {
			return next(ctx, method, req)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stop := context.AfterFunc(requestCtx, cancel)
		defer stop()
		return next(ctx, method, req)
	}
}
