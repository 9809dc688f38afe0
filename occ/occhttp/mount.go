package occhttp

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
	"github.com/occkit/occkit/occ/occoffer"
)

// Mount serves an offer on an [http.ServeMux], under a path such as "/orders", wrapped
// in m. It has those of these routes that the offer allows:
//
//	GET    /orders                      find
//	POST   /orders                      create
//	GET    /orders/{key}                read, or wait for a later version
//	PATCH  /orders/{key}                change, under If-Match
//	DELETE /orders/{key}                delete, under If-Match
//	POST   /orders/{key}/{action}       run an action
//	GET    /orders/{key}/history        list the writes
//	GET    /orders/{key}/reviews/{id}   wait for a person's answer
//	POST   /orders/claim                and /orders/renew, /orders/release
//
// A key of several columns has a segment for each. Like [http.ServeMux.Handle], Mount
// panics if a route conflicts with one that mux has. To have the routes described, pass an
// [OpenAPI] as mux.
func Mount[Row, Key, DBTX any](
	m *Middleware, mux interface{ Handle(string, http.Handler) }, path string, o *occoffer.Offer[Row, Key, DBTX],
) error {
	if m == nil || mux == nil || !isMountPath(path) {
		return errors.New(`occhttp: Mount needs a Middleware, a mux, and a path such as "/orders", with no slash at its end`)
	}
	table, err := offer.Open[Row, Key, DBTX](o)
	if err != nil {
		return fmt.Errorf("occhttp: %w", err)
	}
	res := &resource[Row, Key, DBTX]{middleware: m, table: table, wildcards: wildcardsFor(table.View.Key, path)}
	mounted := res.mountAt(path)
	for pattern, operations := range res.routes(path) {
		mux.Handle(pattern, mounted.handler(operations))
	}
	return nil
}

func isMountPath(path string) bool {
	return strings.HasPrefix(path, "/") && !strings.HasSuffix(path, "/")
}

// wildcardSyntax matches the names that an [http.ServeMux] allows for a wildcard.
var wildcardSyntax = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// wildcardsFor names a wildcard for each column of a key. That is the column's own name, unless
// the mux would refuse it or the service's path has it already.
func wildcardsFor(key []projection.Field, path string) []string {
	var wildcards []string
	for i, column := range key {
		name := column.Name
		isTaken := strings.Contains(path, "{"+name+"}")
		if isTaken || !wildcardSyntax.MatchString(name) {
			name = fmt.Sprint("occ_key", i+1)
		}
		wildcards = append(wildcards, name)
	}
	return wildcards
}

// routes returns all that the offer allows, by the pattern to register it under.
func (res *resource[Row, Key, DBTX]) routes(path string) map[string]route {
	rowPath := path
	for _, name := range res.wildcards {
		rowPath += "/{" + name + "}"
	}
	routes := map[string]route{
		rowPath:              res.rowRoute(),
		rowPath + "/history": {http.MethodGet: {res.withKey(res.history), describeHistory}},
		rowPath + reviewPath: reviewRoute(res.table.Reviews()),
	}

	collection := route{}
	for _, op := range res.table.Operations {
		switch op.Kind {
		case offer.KindFind:
			collection[http.MethodGet] = operation{res.find, res.describeFind}
		case offer.KindCreate:
			collection[http.MethodPost] = operation{res.create(op), res.describeCreate(op)}
		case offer.KindAction:
			routes[rowPath+"/"+op.Name] = route{http.MethodPost: {withReviewURL(1, res.action(op)), res.describeAction(op)}}
		case offer.KindClaim:
			res.addBesideRows(routes, path, "claim", operation{res.claim(op), res.describeClaim(op)})
			res.addBesideRows(routes, path, "renew", operation{res.renew, res.describeRenew})
			res.addBesideRows(routes, path, "release", operation{res.release, describeRelease})
		}
	}
	if len(collection) > 0 {
		routes[path] = collection
	}
	return routes
}

// addBesideRows adds a POST whose path looks like a row's, such as /orders/claim. Its patterns name
// their methods, so that a row can still have the key "claim". If one can, OPTIONS lists the row's
// methods too.
func (res *resource[Row, Key, DBTX]) addBesideRows(routes map[string]route, path, segment string, post operation) {
	operations := route{}
	if res.couldBeKey(segment) {
		operations = res.rowRoute()
	}
	operations[http.MethodPost] = post
	routes["POST "+path+"/"+segment] = operations
	routes["OPTIONS "+path+"/"+segment] = operations
}

func (res *resource[Row, Key, DBTX]) couldBeKey(segment string) bool {
	if len(res.wildcards) > 1 {
		return false
	}
	_, err := res.table.View.KeyFromText([]string{segment})
	return err == nil
}

func (res *resource[Row, Key, DBTX]) rowRoute() route {
	operations := route{http.MethodGet: {res.withKey(res.getOrWait), res.describeGetOrWait}}
	if len(res.table.View.Write) > 0 {
		operations[http.MethodPatch] = operation{withReviewURL(0, res.withKey(res.patch)), res.describePatch}
	}
	if res.table.AllowsDelete {
		operations[http.MethodDelete] = operation{withReviewURL(0, res.withKey(res.delete)), describeDelete}
	}
	return operations
}
