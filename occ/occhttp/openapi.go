package occhttp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/openapi"
)

// OpenAPIConfig holds what a document cannot learn from the routes.
type OpenAPIConfig struct {
	// Title and Version name your API. The defaults are "API" and "1".
	Title, Version string
	// ServerURL is what clients put before each path, such as "/api" for a mux that is behind
	// [http.StripPrefix]. The default is "/".
	ServerURL string
	// SecurityScheme says how callers identify themselves, as OpenAPI's object of that name. The
	// default is {"type": "http", "scheme": "bearer"}.
	SecurityScheme map[string]any
}

// An OpenAPI is an OpenAPI 3.1 document. Give it to [Mount] and [MountAction] in the place of
// your mux: it passes their routes on to that, and describes them. Its schemas are those of the
// MCP tools, and have only the listed columns.
type OpenAPI struct {
	mux    interface{ Handle(string, http.Handler) }
	config OpenAPIConfig

	mu       sync.Mutex
	handlers map[string]*routeHandler // by pattern
	encoded  []byte                   // nil until it is asked for, and again after a route is added
}

// NewOpenAPI returns an empty document, whose routes are served by mux.
func NewOpenAPI(mux interface{ Handle(string, http.Handler) }, config OpenAPIConfig) *OpenAPI {
	return &OpenAPI{mux: mux, config: config, handlers: map[string]*routeHandler{}}
}

// Handle registers a handler on the mux. The document describes it if it comes from [Mount],
// [MountAction] or [NewResource], and leaves out any other.
func (o *OpenAPI) Handle(pattern string, handler http.Handler) {
	o.mux.Handle(pattern, handler)
	described, isOurs := handler.(*routeHandler)
	if !isOurs {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.handlers[pattern] = described
	o.encoded = nil
}

// Handler returns a handler that serves the document as JSON, to anyone. To serve it only to your
// callers, wrap that in [Middleware.Handler].
func (o *OpenAPI) Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := o.MarshalJSON()
		if err != nil {
			WriteError(w, r, err)
			return
		}
		w.Header().Set("Cache-Control", privateRevalidate)
		writeBody(w, http.StatusOK, body)
	})
}

// MarshalJSON returns the document, to write to a file or to merge with one of your own.
// The same routes always give the same bytes.
func (o *OpenAPI) MarshalJSON() ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.encoded == nil {
		encoded, err := json.MarshalIndent(o.build(), "", "  ")
		if err != nil {
			return nil, fmt.Errorf("occhttp: the OpenAPI document has no JSON form: %w", err)
		}
		o.encoded = encoded
	}
	return slices.Clone(o.encoded), nil
}

func (o *OpenAPI) build() *openapi.Document {
	b := &documentBuilder{
		Document:     newDocument(o.config),
		mounts:       map[string]string{},
		mountNames:   nameSet{},
		operationIDs: nameSet{},
	}
	for _, pattern := range slices.Sorted(maps.Keys(o.handlers)) {
		b.addRoute(pattern, o.handlers[pattern])
	}
	return b.Document
}

func newDocument(config OpenAPIConfig) *openapi.Document {
	const schemeName = "caller"
	scheme := config.SecurityScheme
	if scheme == nil {
		scheme = map[string]any{"type": "http", "scheme": "bearer"}
	}
	return &openapi.Document{
		OpenAPI:  openapi.Version,
		Info:     openapi.Info{Title: cmp.Or(config.Title, "API"), Version: cmp.Or(config.Version, "1")},
		Servers:  []openapi.Server{{URL: cmp.Or(config.ServerURL, "/")}},
		Security: []map[string][]string{{schemeName: {}}},
		Paths:    map[string]map[string]*openapi.Operation{},
		Components: openapi.Components{
			Schemas:         map[string]*jsonschema.Schema{},
			Responses:       map[string]*openapi.Response{},
			SecuritySchemes: map[string]map[string]any{schemeName: scheme},
		},
	}
}

// A documentBuilder gives routes their paths and their names in a document.
type documentBuilder struct {
	*openapi.Document
	mounts       map[string]string // the name of each path that something is mounted on
	mountNames   nameSet
	operationIDs nameSet
}

// addRoute describes the operations that a pattern of an [http.ServeMux] leads to.
func (b *documentBuilder) addRoute(pattern string, h *routeHandler) {
	onlyMethod, path := splitPattern(pattern)
	d := describer{
		components:  &b.Components,
		name:        b.nameOfMount(cmp.Or(h.mount.path, path)),
		requiresKey: h.mount.middleware.config.RequireKey,
	}
	template, pathParameters := describePath(path, h.mount.key)

	for _, method := range slices.Sorted(maps.Keys(h.route)) {
		if onlyMethod != "" && onlyMethod != method {
			continue
		}
		op := h.route[method].describe(d)
		op.ID = b.operationIDs.unique(op.ID)
		op.Parameters = slices.Concat(pathParameters, op.Parameters)
		if b.Paths[template] == nil {
			b.Paths[template] = map[string]*openapi.Operation{}
		}
		b.Paths[template][strings.ToLower(method)] = op
	}
}

// splitPattern returns a pattern's method, which may be empty, and its path without any host.
func splitPattern(pattern string) (method, path string) {
	before, rest, _ := strings.Cut(pattern, "/")
	method, _, hasMethod := strings.Cut(before, " ")
	if !hasMethod {
		method = ""
	}
	return method, "/" + strings.TrimSuffix(rest, "{$}")
}

var (
	// wildcardInPath matches {id}, {id...} and, as some routers have it, {id:[0-9]+}. It captures the name.
	wildcardInPath = regexp.MustCompile(`\{([^.:}]+)[^/]*\}`)
	wordInPath     = regexp.MustCompile(`[A-Za-z0-9]+`)
)

// nameOfMount returns a name such as "v1_orders" for the path /v1/{shop}/orders.
func (b *documentBuilder) nameOfMount(path string) string {
	if b.mounts[path] == "" {
		words := wordInPath.FindAllString(wildcardInPath.ReplaceAllString(path, ""), -1)
		name := strings.ToLower(strings.Join(words, "_"))
		b.mounts[path] = b.mountNames.unique(cmp.Or(name, "rows"))
	}
	return b.mounts[path]
}

// A nameSet holds the names that are taken. Those that differ only in punctuation count as one, since a
// generator would make the same identifier of them.
type nameSet map[string]bool

// unique takes a name, with a number after it if it is taken already.
func (taken nameSet) unique(name string) string {
	candidate := name
	for n := 2; taken[pascalCase(candidate)]; n++ {
		candidate = name + "_" + strconv.Itoa(n)
	}
	taken[pascalCase(candidate)] = true
	return candidate
}

// pascalCase returns "OrderLines" for "order_lines" or "order lines".
func pascalCase(name string) string {
	words := wordInPath.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// describePath returns a pattern's path as OpenAPI writes it, and a parameter for each wildcard.
func describePath(path string, key []keyWildcard) (template string, parameters []openapi.Parameter) {
	template = wildcardInPath.ReplaceAllStringFunc(path, func(wildcard string) string {
		p := describeWildcard(wildcardInPath.FindStringSubmatch(wildcard)[1], key)
		hasItsName := func(earlier openapi.Parameter) bool { return earlier.Name == p.Name }
		for slices.ContainsFunc(parameters, hasItsName) {
			p.Name += "_"
		}
		parameters = append(parameters, p)
		return "{" + p.Name + "}"
	})
	return template, parameters
}

func describeWildcard(name string, key []keyWildcard) openapi.Parameter {
	p := openapi.Parameter{Name: name, In: openapi.InPath, Required: true, Schema: apischema.Scalar("string", "")}
	if name == reviewWildcard {
		p.Name = "review_id"
		p.Description = "From the problem needs_review."
		return p
	}
	i := slices.IndexFunc(key, func(w keyWildcard) bool { return w.name == name })
	if i < 0 { // one of the service's own
		return p
	}
	p.Schema = apischema.InURL(key[i].column)
	if !key[i].isListed {
		p.Name = "key" + strconv.Itoa(i+1)
	}
	return p
}
