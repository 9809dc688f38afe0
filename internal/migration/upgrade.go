package migration

import (
	"bytes"
	"cmp"
	"fmt"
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
// installed is nil if no database was asked. It then adds nothing if the newest migrations
// hold the same.
func Upgrade(p *project.Project, t project.Located, dir string, installed *Installed, now time.Time) (Placed, error) {
	if c, known := t.Def.Column(t.Column); !known && len(t.Def.Columns) > 0 {
		return Placed{}, fmt.Errorf("it has no column %q: name its version column in occ.yaml", t.Column)
	} else if !t.Existing && t.Def.Engine != dburl.SQLite && known && !wide(c) {
		return Placed{}, fmt.Errorf("its version %s has no room for the clock: set existing: true in occ.yaml", c.Name)
	}
	for _, name := range t.Key {
		if _, known := t.Def.Column(name); !known && len(t.Def.Columns) > 0 {
			return Placed{}, fmt.Errorf("it has no column %q: name its key in occ.yaml", name)
		}
	}
	s, err := choose(p, t, dir)
	if err != nil {
		return Placed{}, err
	}
	history, err := p.Files.ScanSchema(t.Def.Engine, s.paths)
	if err != nil {
		return Placed{}, err
	}
	former := cmp.Or(stemIn(history.Table(t.Schema, t.Name)), stemIn(t.Def))
	var strays []string
	if installed != nil {
		former = cmp.Or(installed.Stem, former)
		strays = installed.Strays
	}
	script, err := NewUpgrade(t, former, strays...)
	if err != nil {
		return Placed{}, err
	}
	title := "occ_" + catalog.Stem(t.String()) + "_upgrade"
	if path := s.holds(p, t, title); path != "" && installed == nil {
		return Placed{Path: path, Tool: s.tool.name, Old: true}, nil
	}
	return s.place(p, t, title, script, now, func(src []byte) []byte { return withoutGuards(t, former, src) })
}

// stemIn returns the stem of the names of the triggers that files leave on a table.
func stemIn(def *sqlscan.Table) (stem string) {
	if def != nil {
		for _, g := range def.Triggers {
			named, _ := catalog.ParseName(g.Name)
			stem = cmp.Or(named, stem)
		}
	}
	return stem
}

// holds returns the upgrade of t that has today's triggers, if only upgrades follow it.
func (s series) holds(p *project.Project, t project.Located, title string) string {
	script, _ := NewScript(t, false) // an error leaves nothing to match
	paths := slices.Clone(s.paths)
	if s.unnumbered {
		paths = slices.DeleteFunc(p.Files.List(s.dir), func(path string) bool { return !strings.Contains(path, title) })
	}
	for _, path := range slices.Backward(paths) {
		src, _ := p.Files.Read(path) // an unreadable file holds nothing
		words := sqlscan.Words(t.Def.Engine, string(src))
		lacks := func(statement string) bool { return !strings.Contains(words, sqlscan.Words(t.Def.Engine, statement)) }
		switch {
		case strings.HasSuffix(path, ".down.sql"):
		case !bytes.Contains(src, []byte(upgradeNote)):
			return ""
		case len(script.Guards) > 0 && !slices.ContainsFunc(script.Guards, lacks):
			return path
		}
	}
	return ""
}

const upgradeNote = "-- occ upgrade: these triggers take the place of the ones before."

var commentsAbove = regexp.MustCompile(`(?m)(?:^--.*\n)*[ \t]*\z`)

// withoutGuards returns a schema file without occ's triggers on t, and what serves them.
func withoutGuards(t project.Located, former string, src []byte) []byte {
	stems := regexp.QuoteMeta(catalog.Stem(t.Def.Name.Name)) + "|" + regexp.QuoteMeta(cmp.Or(former, "\x00"))
	ours := regexp.MustCompile(`\bocc_(` + stems + `)_(update|insert|delete|move|replace|displace|truncate|stamp|recreate|deleted|key)\b`)
	script, _ := NewScript(t, false) // it has been rendered before
	all := sqlscan.Split(t.Def.Engine, "", string(src))
	text, removed := string(src), false
	for _, s := range slices.Backward(all) {
		start, end := s.Span()
		words := sqlscan.Words(t.Def.Engine, text[start:end])
		same := func(guard string) bool { return sqlscan.Words(t.Def.Engine, guard) == words+"; " }
		// Another table's guards may begin with the same SET.
		if removed = ours.MatchString(words) || (removed || !s.Has("SET TRANSACTION")) && slices.ContainsFunc(script.Guards, same); !removed {
			continue
		}
		before := strings.TrimRight(text[:commentsAbove.FindStringIndex(text[:start])[0]], " \t\r\n")
		text = before + strings.TrimPrefix(strings.TrimLeft(text[end:], " \t"), ";")
	}
	return []byte(text)
}

// Wanted returns the triggers that a table should have, by role, without their
// conditions. Their names have the given stem.
func Wanted(t project.Located, stem string) (map[string]catalog.Trigger, error) {
	n := newNames(t)
	n.stem = cmp.Or(stem, n.stem)
	var guards []string
	if err := n.render(map[string]*[]string{"guards": &guards}); err != nil {
		return nil, err
	}
	wanted, body := map[string]catalog.Trigger{}, ""
	for _, statement := range guards {
		words := sqlscan.Words(t.Def.Engine, strings.TrimSuffix(statement, ";"))
		// On PostgreSQL, each trigger follows its function.
		if strings.HasPrefix(words, " create or replace function ") {
			body = sqlscan.Words(t.Def.Engine, strings.Split(statement, n.Dollars())[1])
		}
		m := triggerHead.FindStringSubmatch(words)
		if m == nil {
			continue
		}
		switch t.Def.Engine {
		case dburl.MySQL:
			_, body, _ = strings.Cut(words, " for each row")
		case dburl.SQLite:
			body = m[3]
		case dburl.Postgres:
		}
		_, role := catalog.ParseName(m[1])
		wanted[role] = catalog.Trigger{Name: m[1], Event: m[2], Body: body, Role: role}
	}
	return wanted, nil
}

var triggerHead = regexp.MustCompile(`(?s)^ create trigger (?:.*? \. )??(occ_\w+) ((?:before|after) \w+)(.*)`)
