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

// steps is a list of things to do, in which tables share those that are the same.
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
	for _, stage := range []func(*project.Project, *adopt.Table){list.build, list.migrate, list.connect, list.use} {
		for _, t := range tables {
			stage(p, t)
		}
	}
	list.add("Move your writes to the typed table. Until then they can still overwrite a row; occ check lists them.")
	for _, step := range list {
		say(w, "- %s", step)
	}
}

var requiresLibrary = regexp.MustCompile(`(?m)^(module|require)?\s*` + regexp.QuoteMeta(generate.Library) + `(\s+v\d|\s*$)`)

func (s *steps) build(p *project.Project, t *adopt.Table) {
	if t.Code.Package == "" {
		s.add("Generate the code: occ generate")
	}
	module := project.Module(t.Entry.Out)
	if gomod, _ := os.ReadFile(filepath.Join(module, "go.mod")); !requiresLibrary.Match(gomod) { //nolint:gosec // the user's own; there may be none yet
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

func (s *steps) connect(_ *project.Project, t *adopt.Table) {
	dialect, open, pool := string(t.Def.Engine), "Open", "*sql.DB"
	switch {
	case t.Code.Package == "":
		return
	case t.Code.Pgx:
		dialect, pool = "postgres", "*pgxpool.Pool"
	case t.Def.Engine == dburl.Postgres:
		dialect, open = "postgres", "OpenSQL"
	}
	s.add("Import %s/dialects/%s, and on your %s call %[2]s.%[4]s(ctx, pool, occ.Config{}) and db.Migrate(ctx).", generate.Library, dialect, pool, open)
}

func (s *steps) use(_ *project.Project, t *adopt.Table) {
	if code := t.Code; code.Package != "" {
		s.add("Open the table: %[1]s.New%[2]sTable(ctx, db, occ.TableConfig[%[1]s.%[2]s]{})", code.Package, code.Models[t.String()])
	}
}
