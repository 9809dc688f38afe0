package migration

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// Installed is what a database has shown of a table's triggers.
type Installed struct {
	Stem   string   // in their names
	Strays []string // those that a tool has given other names
}

// Upgrade adds the migration that brings a table's triggers up to date, where [Write] would.
// installed is nil if no database was asked. In that case it adds nothing if the newest
// migrations hold such an upgrade already.
func Upgrade(p *project.Project, t project.Located, dir string, installed *Installed, now time.Time) (Placed, error) {
	if err := checkColumns(t); err != nil {
		return Placed{}, err
	}
	s, err := chooseSeries(p, t, dir)
	if err != nil {
		return Placed{}, err
	}
	history, err := p.Files.ScanSchema(t.Def.Engine, s.paths)
	if err != nil {
		return Placed{}, err
	}

	// The old triggers have other names if the table was renamed.
	formerStem := cmp.Or(stemIn(history.Table(t.Schema, t.Name)), stemIn(t.Def))
	var strays []string
	if installed != nil {
		formerStem = cmp.Or(installed.Stem, formerStem)
		strays = installed.Strays
	}
	script, err := NewUpgrade(t, formerStem, strays...)
	if err != nil {
		return Placed{}, err
	}

	title := "occ_" + catalog.Stem(t.String()) + "_upgrade"
	if installed == nil {
		if path := s.currentUpgrade(p, t, title); path != "" {
			return Placed{Path: path, Tool: s.runner(), Old: true}, nil
		}
	}
	editSchema := func(src []byte) []byte { return withoutGuards(t, formerStem, src) }
	return s.place(p, t, title, script, now, editSchema)
}

// checkColumns makes sure that the version and the key in occ.yaml still fit the schema.
func checkColumns(t project.Located) error {
	if len(t.Def.Columns) == 0 {
		return nil // the files do not show them
	}
	version, known := t.Def.Column(t.Column)
	if !known {
		return fmt.Errorf("it has no column %q: name its version column in occ.yaml", t.Column)
	}
	startsAtClock := !t.Existing && t.Def.Engine != dburl.SQLite
	if startsAtClock && !is64Bits(version) {
		return fmt.Errorf("its version %s has no room for the clock: set existing: true in occ.yaml", version.Name)
	}
	for _, name := range t.Key {
		if _, known := t.Def.Column(name); !known {
			return fmt.Errorf("it has no column %q: name its key in occ.yaml", name)
		}
	}
	return nil
}

// stemIn returns the stem in the name of the last of occ's triggers that files leave on a table, or "".
func stemIn(def *sqlscan.Table) string {
	if def == nil {
		return ""
	}
	for _, trigger := range slices.Backward(def.Triggers) {
		if stem, _ := catalog.ParseName(trigger.Name); stem != "" {
			return stem
		}
	}
	return ""
}

// currentUpgrade returns the path of an upgrade that gives t today's triggers, or "". Only
// upgrades of other tables may follow it, since any other migration could have changed the triggers.
func (s series) currentUpgrade(p *project.Project, t project.Located, title string) string {
	script, _ := NewScript(t, false) // an error leaves nothing to match
	if len(script.Guards) == 0 {
		return ""
	}
	paths := s.paths
	if s.unnumbered {
		paths = slices.DeleteFunc(p.Files.List(s.dir), func(path string) bool { return !strings.Contains(path, title) })
	}
	for _, path := range slices.Backward(paths) {
		if strings.HasSuffix(path, ".down.sql") {
			continue
		}
		src, _ := p.Files.Read(path) // an unreadable file is no upgrade
		if !bytes.Contains(src, []byte(upgradeNote)) {
			return ""
		}
		if containsAll(t.Def.Engine, string(src), script.Guards) {
			return path
		}
		if strings.Contains(filepath.Base(path), title) {
			return "" // it has replaced the triggers of any upgrade before it
		}
	}
	return ""
}

// containsAll reports whether src has each of the statements, whatever their layout.
func containsAll(engine dburl.Engine, src string, statements []string) bool {
	words := sqlscan.Words(engine, src)
	for _, statement := range statements {
		if !strings.Contains(words, sqlscan.Words(engine, statement)) {
			return false
		}
	}
	return true
}

// upgradeNote begins each upgrade, and tells it from other migrations.
const upgradeNote = "-- occ upgrade: these triggers take the place of the ones before."

// triggerParts splits the [sqlscan.Words] of one of occ's triggers into its name, its event and the rest.
var triggerParts = regexp.MustCompile(`(?s)^ create trigger (?:.*? \. )??(occ_\w+) ((?:before|after) \w+)(.*)`)

// Wanted returns the triggers that a table should have, by role, in the form in which the
// catalog reports them but without their conditions. Their names have the given stem.
func Wanted(t project.Located, stem string) (map[string]catalog.Trigger, error) {
	d := newTemplateData(t)
	d.stem = cmp.Or(stem, d.stem)
	var guards []string
	if err := d.render(map[string]*[]string{"guards": &guards}); err != nil {
		return nil, err
	}

	wanted := map[string]catalog.Trigger{}
	functionBody := "" // on PostgreSQL, each trigger follows the function that it runs
	for _, statement := range guards {
		words := sqlscan.Words(t.Def.Engine, strings.TrimSuffix(statement, ";"))
		if strings.HasPrefix(words, " create or replace function ") {
			inQuotes := strings.Split(statement, d.Dollars())[1]
			functionBody = sqlscan.Words(t.Def.Engine, inQuotes)
		}
		parts := triggerParts.FindStringSubmatch(words)
		if parts == nil {
			continue
		}
		trigger := catalog.Trigger{Name: parts[1], Event: parts[2]}
		_, trigger.Role = catalog.ParseName(trigger.Name)
		switch t.Def.Engine {
		case dburl.Postgres:
			trigger.Body = functionBody
		case dburl.MySQL:
			_, trigger.Body, _ = strings.Cut(words, " for each row")
		case dburl.SQLite:
			trigger.Body = parts[3]
		}
		wanted[trigger.Role] = trigger
	}
	return wanted, nil
}
