package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// chooseSettings fills in and checks the key and the version column. db may be nil.
func (t *Table) chooseSettings(ctx context.Context, db *livedb.DB) error {
	if db != nil {
		if err := learnFrom(ctx, db, &t.Located); err != nil {
			return err
		}
	}
	if err := t.chooseKey(); err != nil {
		return err
	}
	if err := t.chooseColumn(); err != nil {
		return err
	}
	if db != nil {
		return learnTriggers(ctx, db, t.Located)
	}
	// With no database to ask, go by the CREATE TABLE.
	if t.Def.Created.Has("ENGINE = MyISAM") || t.Def.Created.Has("ENGINE = MEMORY") {
		return errors.New("its storage engine cannot roll back: convert it to InnoDB, and pass --db URL to show that")
	}
	return nil
}

// learnFrom replaces the unique keys that t has from the files with those in a
// database, and adds the generated columns that the files do not show as such.
func learnFrom(ctx context.Context, db *livedb.DB, t *project.Located) error {
	table, err := db.Describe(ctx, t.Schema, t.Name)
	switch {
	case err != nil:
		return err
	case len(table.Columns) == 0:
		return errors.New("it is not in the database of --db: apply your migrations there, or leave --db out")
	case !table.Transactional:
		return errors.New("its storage engine cannot roll back: convert it to InnoDB")
	}
	t.Def.Unique = table.Unique
	t.Def.PrimaryKey = nil
	if table.HasPrimaryKey {
		t.Def.PrimaryKey = table.Unique[0]
	}
	for _, c := range table.Columns {
		inFiles, _ := t.Def.Column(c.Name)
		knownAsGenerated := inFiles.Generated || slices.Contains(t.Generated, c.Name)
		if c.Generated && !knownAsGenerated {
			t.Generated = append(t.Generated, c.Name)
		}
	}
	return nil
}

// learnTriggers adds the triggers that a SQLite database has, and the files do not show.
func learnTriggers(ctx context.Context, db *livedb.DB, t project.Located) error {
	if db.Engine != dburl.SQLite {
		return nil
	}
	guards, err := db.Guards(ctx, t.Schema, t.Name, t.Key, t.Column)
	if err != nil || guards.Definition == nil {
		return err
	}
	for _, stored := range guards.Definition.Triggers {
		inFiles := slices.ContainsFunc(t.Def.Triggers, func(g sqlscan.Trigger) bool { return strings.EqualFold(g.Name, stored.Name) })
		if !inFiles {
			t.Def.Triggers = append(t.Def.Triggers, stored)
		}
	}
	return nil
}

// chooseKey takes the key that the user gave, or else id if that is unique, or else the primary key.
// If the files do not show the table's columns, it has to take the names on trust.
func (t *Table) chooseKey() error {
	def := t.Def
	if len(t.Key) == 0 {
		t.Key = []string{"id"}
		if !livedb.IsUnique(def.Unique, t.Key) && def.PrimaryKey != nil {
			t.Key = slices.Clone(def.PrimaryKey)
		}
	}
	for i, name := range t.Key {
		c, known := def.Column(name)
		if !known && len(def.Columns) > 0 {
			return fmt.Errorf("it has no column %q: name the columns that identify a row with --key", name)
		}
		t.Key[i] = c.Name
	}
	if len(def.Columns) > 0 && !livedb.IsUnique(def.Unique, t.Key) {
		return fmt.Errorf("the schema does not make (%s) unique: add a unique index, choose another --key, or pass --db URL if the database has one",
			strings.Join(t.Key, ", "))
	}
	return nil
}

// chooseColumn takes the version column that the user gave, or else "version", and checks that it can be one.
func (t *Table) chooseColumn() error {
	c, exists := t.Def.Column(cmp.Or(t.Column, "version"))
	t.Column = c.Name
	switch {
	case exists && !t.Existing:
		return fmt.Errorf("it has a column %s already: pass --existing if that is an integer which counts changes to the row, or have occ add another, as with --column occ_version", c.Name)
	case !exists && t.Existing && len(t.Def.Columns) > 0:
		return fmt.Errorf("it has no column %q: name yours with --column, or leave out --existing", c.Name)
	}
	for _, unique := range t.Def.Unique {
		// If the index has the whole key too, no raised version can meet another row's.
		hasWholeKey := livedb.ContainsAll(unique, t.Key)
		if livedb.Contains(unique, c.Name) && !livedb.Contains(t.Key, c.Name) && !hasWholeKey {
			return fmt.Errorf("%s is part of UNIQUE (%s), so it numbers a history and raising it would collide: "+
				"leave out --existing and have occ add a column, as with --column occ_version", c.Name, strings.Join(unique, ", "))
		}
	}
	return nil
}
