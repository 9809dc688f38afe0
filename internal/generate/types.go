package generate

import (
	"context"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/project"
)

// Types describes the Go that sqlc wrote for each entry. An adoption compares the
// Types from before and after, to find the queries whose results it changes.
type Types map[*project.Entry]*goPackage

// CurrentTypes reads the Go that a config's entries have now.
func CurrentTypes(p *project.Project, c *project.Config) Types {
	types := Types{}
	for _, e := range c.Entries {
		types[e] = parseGo(goFiles(p, e), e.Out)
	}
	return types
}

// FreshTypes runs sqlc on the files as they are on disk, with no edit of occ's.
func FreshTypes(ctx context.Context, p *project.Project, c *project.Config) (Types, error) {
	untouched := p.Untouched()
	original, err := untouched.Config(c.Path)
	if err != nil {
		return nil, err
	}
	output, err := untouched.RunSqlc(ctx, original)
	return typesOf(output, c), err
}

func typesOf(output project.Output, c *project.Config) Types {
	types := Types{}
	for _, e := range c.Entries {
		types[e] = parseGo(output, e.Out)
	}
	return types
}

// Result returns the type that a query's method returns, or "" if it has none.
func (t Types) Result(e *project.Entry, query string) string { return t[e].methods[query].result }

// IsModel reports whether a query returns a table's model, and not a type of its own.
func (t Types) IsModel(e *project.Entry, query string) bool {
	result := strings.TrimLeft(t.Result(e, query), "[]*")
	// A batch's rows go to a callback, so only the lack of a type of its own shows it.
	return !t[e].declared[query+"Row"] && t[e].structs[result] != nil
}

// Width returns the number of fields in a query's own row type, or 0 if it has none.
func (t Types) Width(e *project.Entry, query string) int { return len(t[e].structs[query+"Row"]) }

// HasJSONTags reports whether any struct of an entry's Go has a JSON tag.
func (t Types) HasJSONTags(e *project.Entry) bool {
	if t[e] == nil {
		return false
	}
	for _, fields := range t[e].structs {
		if slices.ContainsFunc(fields, func(f field) bool { return f.jsonName() != "" }) {
			return true
		}
	}
	return false
}

// Release returns the release of sqlc that wrote an entry's Go, or "".
func (t Types) Release(e *project.Entry) string { return t[e].release }
