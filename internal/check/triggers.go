package check

import (
	"context"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/catalog"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/occ/driver"
)

// Triggers is how a table's triggers in a database compare with those that occ would write today.
type Triggers struct {
	catalog.Guards
	Different []string // the triggers that are missing, or do something else
	Strays    []string // those of occ's that have other names, as after an online schema change
	Retyped   []string // the columns of the key that have another type in the table of deleted rows
	NoClock   bool     // the version should default to the clock, and does not
}

// Current reports whether an upgrade would change nothing.
func (t Triggers) Current() bool {
	protects := t.Problem == "" && !t.NoClock && t.Truncated == ""
	if t.Hidden || !protects {
		return false
	}
	spoilsDump := slices.ContainsFunc(t.Triggers, func(trigger catalog.Trigger) bool { return trigger.IsOurs() && trigger.SpoilsDump })
	differences := len(t.Different) + len(t.Strays) + len(t.EnableAlways) + len(t.Retyped)
	return !spoilsDump && differences == 0
}

// CompareTriggers reads a table's triggers, and compares them with today's. On SQLite, what occ
// writes depends on the user's triggers, so it replaces those in t.Def with the database's.
func CompareTriggers(ctx context.Context, t project.Located, db *livedb.DB) (found Triggers, err error) {
	var key []string
	for _, name := range t.Key {
		c, _ := t.Def.Column(name)
		key = append(key, c.Name)
	}
	version, _ := t.Def.Column(t.Column)
	found.Guards, err = db.Guards(ctx, t.Schema, t.Def.Name.Name, key, version.Name)
	if err != nil {
		return found, err
	}
	found.NoClock = !t.Existing && db.Engine != dburl.SQLite && !found.ClockDefault
	if found.Hidden {
		return found, nil
	}
	if found.Definition != nil {
		t.Def.Triggers = found.Definition.Triggers
	}

	found.Retyped, err = retypedKeys(ctx, t, db, key, found.Stem)
	if err != nil {
		return found, err
	}

	wanted, err := migration.Wanted(t, found.Stem)
	if err != nil {
		return found, err
	}
	found.Different = notInstalled(wanted, migration.Roles(t), found.Triggers)
	found.Strays = strays(wanted, found.Triggers)
	return found, nil
}

// notInstalled returns the names of the wanted triggers that a database lacks, or has in another form.
func notInstalled(wanted map[string]catalog.Trigger, roles []string, installed []catalog.Trigger) (names []string) {
	for _, role := range roles {
		want := wanted[role]
		isWanted := func(trigger catalog.Trigger) bool {
			return trigger.Name == want.Name && trigger.Event == want.Event && trigger.Body == want.Body
		}
		if !slices.ContainsFunc(installed, isWanted) {
			names = append(names, want.Name)
		}
	}
	return names
}

// strays returns the installed triggers that do the work of one of occ's under another name.
func strays(wanted map[string]catalog.Trigger, installed []catalog.Trigger) (names []string) {
	for _, trigger := range installed {
		if trigger.IsOurs() && trigger.Name != wanted[trigger.Role].Name {
			names = append(names, trigger.Name)
		}
	}
	return names
}

// retypedKeys compares the types of a key with those of its copy in the table of deleted rows.
func retypedKeys(ctx context.Context, t project.Located, db *livedb.DB, key []string, stem string) (retyped []string, _ error) {
	if !t.Existing || db.Engine == dburl.SQLite { // where a column holds any value
		return nil, nil
	}
	table, err := db.Describe(ctx, t.Schema, t.Def.Name.Name)
	if err != nil {
		return nil, err
	}
	deleted, err := db.Describe(ctx, t.Schema, "occ_"+stem+"_deleted")
	if err != nil {
		return nil, err
	}
	for _, name := range key {
		original, _ := table.Column(name)
		copied, found := deleted.Column(name)
		if found && copied.Type != original.Type {
			retyped = append(retyped, name)
		}
	}
	return retyped, nil
}

// checkTriggers checks the triggers and the default that keep the table's version rising.
func (c tableCheck) checkTriggers(ctx context.Context, table driver.Table, version string) error {
	c.Def.Unique = table.Unique // as adopt --db and upgrade --db see them
	found, err := CompareTriggers(ctx, c.Located, c.db)
	if err != nil {
		return err
	}
	c.checkProtection(found, version)
	c.checkDoubleIncrement(found, version)
	c.checkDumps(found)
	for _, trigger := range found.Triggers {
		if trigger.IsOurs() && trigger.Definer != "" {
			definer := Definer{Table: c.String(), User: trigger.Definer, Found: found.DefinersFound}
			c.report.Definers = appendNew(c.report.Definers, definer)
		}
	}
	for _, name := range found.Retyped {
		c.fail("key_type", "column %s has another type in occ_%s_deleted, so a write of a key that does not fit there fails: run occ upgrade --db URL",
			name, found.Stem)
	}
	if found.NoClock {
		c.fail("default", "%s does not default to the clock, so a row that is created again repeats versions: "+
			"set the default as the migration from occ adopt does, or set existing in occ.yaml", version)
	}
	for _, cascade := range found.Cascades {
		c.warn("foreign_key", "foreign key %s changes rows with no trigger (%s), so their version and ETag stay: "+
			"make it RESTRICT, and change them with a statement", cascade.Name, cascade.Action)
	}
	return nil
}

// checkProtection reports the gravest way in which the triggers fall short of today's.
func (c tableCheck) checkProtection(found Triggers, version string) {
	switch {
	case c.NoTrigger:
		c.warn("trigger", "it has no_trigger, so a write from outside occkit goes unseen unless it raises %s", version)
	case found.Problem != "":
		c.fail("trigger", "%s", found.Problem)
	case found.Hidden:
		c.warn("trigger", "this user may not see its triggers, so they were not compared: check as one with the TRIGGER privilege")
	case len(found.Strays) > 0:
		c.warn("outdated", "the triggers work, but these do not have occ's names, as after an online schema change: %s; run occ upgrade --db URL",
			strings.Join(found.Strays, ", "))
	case len(found.Different) > 0: // an earlier release's were never ENABLE ALWAYS
		c.warn("outdated", "the triggers work, but are outdated: this release would add or rewrite these: %s; run occ upgrade",
			strings.Join(found.Different, ", "))
	case len(found.EnableAlways) > 0:
		c.fail("replica", "an update under session_replication_role = replica would go unseen, as after pg_restore --disable-triggers; run: %s",
			strings.Join(found.EnableAlways, "; "))
	case found.Truncated != "":
		c.warn("outdated", "a TRUNCATE of its child table %s would go unseen: run occ upgrade", found.Truncated)
	}
}

// checkDoubleIncrement finds the SQLite triggers under which a write raises the user's own version twice.
func (c tableCheck) checkDoubleIncrement(found Triggers, version string) {
	if !c.Existing || c.NoTrigger {
		return
	}
	stampsDiffer := slices.ContainsFunc(found.Different, func(name string) bool { return strings.HasSuffix(name, "_stamp") })
	for _, update := range c.Def.SelfUpdates(version) {
		switch {
		case update.Time == "":
			c.warn("second_update", "trigger %s updates column %s of its own row, so %s rises twice: "+
				"make that a generated column or set it in your statements", update.Trigger.Name, update.Column.Name, version)
		case stampsDiffer:
			c.fail("second_update", "trigger %s sets the time with a second update, so %s rises twice: run occ upgrade",
				update.Trigger.Name, version)
		}
	}
}

// checkDumps finds the triggers that spoil the output of mysqldump.
func (c tableCheck) checkDumps(found Triggers) {
	const problem = "a backup by mysqldump cannot be restored, since the body of trigger %s ends in a semicolon: "
	for _, trigger := range found.Triggers {
		if !trigger.SpoilsDump {
			continue
		}
		if trigger.IsOurs() {
			c.fail("backup", problem+"run occ upgrade, apply its migration, and take a new backup", trigger.Name)
		} else {
			c.warn("backup", problem+"create it again with its body in BEGIN … END", trigger.Name)
		}
	}
}
