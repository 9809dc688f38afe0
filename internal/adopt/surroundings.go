package adopt

// An adoption also reaches beyond the database: into go.mod, and into the JSON of the
// service's API. This file lists those effects among the plan's concerns.

import (
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"regexp"

	"github.com/occkit/occkit/internal/generate"
	"github.com/occkit/occkit/internal/project"
)

// libraryGo is the language version in the library's own go.mod.
const libraryGo = "1.26"

// goDirective matches the go line of a go.mod.
var goDirective = regexp.MustCompile(`(?m)^\s*go\s+(\d\S*)`)

// goVersionConcern says how the module of t's package must raise its go line, or returns "".
func goVersionConcern(p *project.Project, t *Table) string {
	module := project.Module(t.Entry.Out)
	if module == "" {
		return ""
	}
	path := filepath.Join(module, "go.mod")
	gomod, _ := os.ReadFile(path) //nolint:gosec // the user's own; the go command reports one that is unreadable
	match := goDirective.FindSubmatch(gomod)
	if match == nil {
		return ""
	}
	current := string(match[1])
	isBefore := func(release string) bool { return version.Compare(version.Lang("go"+current), "go"+release) < 0 }
	if !isBefore(libraryGo) {
		return ""
	}
	concern := fmt.Sprintf("%s: go mod tidy will raise go %s to %s, as occkit requires; your CI, your images and any module that imports this one then need that Go",
		p.Rel(path), current, libraryGo)
	if isBefore("1.22") {
		concern += ", and each turn of a for loop will get variables of its own"
	}
	return concern
}

// jsonConcern says that the JSON of t's model gains the version, or returns "". It goes by the tags
// that sqlc has written: in the new code or, if none was generated, in the old.
func jsonConcern(t *Table, before generate.Types) string {
	if t.Existing {
		return ""
	}
	member := t.Code.VersionInJSON[t.String()]
	isGenerated := t.Code.Package != ""
	if !isGenerated && before.HasJSONTags(t.Entry) {
		member = t.Column
	}
	if member == "" {
		return ""
	}
	return fmt.Sprintf(`the JSON of each row of %s gains %q, which clients see if you send them sqlc's models; `+
		`to leave it out, first add to the overrides of your sqlc config: {column: %q, go_struct_tag: 'json:"-"'}`,
		t.Table, member, t.String()+"."+t.Column)
}

// addOutsideConcerns adds the effects of the new tables on go.mod and on JSON.
func (plan *Plan) addOutsideConcerns(p *project.Project) {
	for _, t := range plan.Tables {
		if t.AlreadyAdopted {
			continue
		}
		for _, concern := range []string{goVersionConcern(p, t), jsonConcern(t, plan.before)} {
			if concern != "" {
				plan.addConcerns(concern)
			}
		}
	}
}
