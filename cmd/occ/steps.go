package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/adopt"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/generate"
	"github.com/occkit/occkit/internal/project"
)

// steps is the list of things that the user has to do after an adoption. A step that
// several tables call for is listed once.
type steps []string

func (s *steps) add(format string, args ...any) {
	if step := fmt.Sprintf(format, args...); !slices.Contains(*s, step) {
		*s = append(*s, step)
	}
}

func printNextSteps(w io.Writer, p *project.Project, plan *adopt.Plan) {
	tables := slices.DeleteFunc(slices.Clone(plan.Tables), func(t *adopt.Table) bool { return t.AlreadyAdopted })
	if len(tables) == 0 {
		return
	}
	say(w, "")
	for _, t := range tables {
		say(w, "Adopted %s, with key (%s) and version column %s.", t.Table, strings.Join(t.Key, ", "), t.Column)
		if len(t.EditedQueries) > 0 {
			say(w, "  To keep their types, these queries return %s too: %s.", t.Column, strings.Join(t.EditedQueries, ", "))
		}
	}
	say(w, "Next:")
	var list steps
	if len(plan.Widened) > 0 {
		list.add("If you convert %s to a struct of your own, give that the new field too.", strings.Join(plan.Widened, " or "))
	}
	// The user finishes each stage for all tables before the next.
	for _, t := range tables {
		list.build(p, t)
	}
	for _, t := range tables {
		list.migrate(p, t)
	}
	list.open(tables)
	list.add("Move your writes to the typed table. Until then they can still overwrite a row; occ check lists them.")
	for _, step := range list {
		for line := range strings.SplitSeq("- "+step, "\n") {
			say(w, "%s", line)
		}
	}
}

// requiresLibrary matches a go.mod that requires occkit, or is occkit's own.
var requiresLibrary = regexp.MustCompile(`(?m)^(module|require)?\s*` + regexp.QuoteMeta(generate.Library) + `(\s+v\d|\s*$)`)

// build adds the steps that get the project to compile.
func (s *steps) build(p *project.Project, t *adopt.Table) {
	if t.Code.Package == "" {
		s.add("Generate the code: occ generate")
	}
	module := project.Module(t.Entry.Out)
	gomod, _ := os.ReadFile(filepath.Join(module, "go.mod")) //nolint:gosec // the user's own; there may be none yet
	if !requiresLibrary.Match(gomod) {
		command := "go mod tidy"
		if p.Files.Exists(filepath.Join(module, "vendor", "modules.txt")) {
			command += " and go mod vendor"
		}
		if module != "" && module != project.Module(p.Dir) {
			command += " in " + p.Rel(module)
		}
		s.add("Run %s. The package imports %s now, and will not build without it.", command, generate.Library)
	}
	if t.Code.Querier {
		s.add("Regenerate your mocks of %s.Querier, which has three more methods for each table.", t.Code.Package)
	}
	for _, config := range p.OtherReaders(t.Migration.Path, t.Migration.Schema) {
		s.add("Run sqlc generate -f %s. It reads the schema that changed, and its code is as it was.", p.Rel(config))
	}
}

// migrate adds the steps that get a database ready.
func (s *steps) migrate(p *project.Project, t *adopt.Table) {
	if t.NoTrigger {
		s.add("There is no trigger: make every other UPDATE of %s raise %s itself.", t.Table, t.Column)
	}
	m := t.Migration
	if m.Path == "" {
		return
	}
	s.add("Apply %s with %s, before you deploy this code.", p.Rel(m.Path), cmp.Or(m.Tool, "your own tool"))
	if m.Schema != "" {
		s.add("A new database gets the same from %s.", p.Rel(m.Schema))
	}
	if t.Def.Rebuilds() && !t.Existing {
		s.add("The indexes or the format of %s can make the server rewrite it. If it is large, add the column with your online schema tool.", t.Table)
	}
	if t.Def.Engine == dburl.MySQL && !t.NoTrigger {
		s.add("With the binary log on, CREATE TRIGGER needs SUPER or log_bin_trust_function_creators (error 1419). If you can have neither, adopt with --no-trigger.")
		if m.Tool == "" {
			s.add("The mysql client needs --delimiter=// to run these triggers.")
		}
		s.add("Migrate as a MySQL user that will last, and keep its privileges. The triggers run as that user, and every write fails once it is dropped (error 1449).")
	}
}

// open adds, for each generated package, the Go that opens its tables.
func (s *steps) open(tables []*adopt.Table) {
	for _, t := range tables {
		if t.Code.Package == "" {
			continue // no code was generated
		}
		isElsewhere := func(other *adopt.Table) bool { return other.Entry != t.Entry }
		code := newSnippet(slices.DeleteFunc(slices.Clone(tables), isElsewhere))
		s.add("Open the database once, and each table on it. Here %s is your %s:\n%s\n", code.inputName, code.inputKind, code)
	}
}
