package session

import (
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// This file changes PostgreSQL's settings, such as the role or the tenant, in the middle of a Txn.

// flushInUsersRole is Flush before the user's code runs. If occ has a role of its own, which can use
// the occ_ tables, it then changes to the role for the user's queries, which need not.
func (t *Txn) flushInUsersRole() error {
	toUsers, _ := t.RoleChanges()
	if toUsers == nil {
		return t.Flush()
	}
	t.Add(&driver.Step{Set: toUsers}, nil)
	err := t.Flush()
	t.inside.inUsersRole = true
	return err
}

// resumeOwnRole undoes flushInUsersRole ahead of the statements that are queued, if there are any.
func (t *Txn) resumeOwnRole() {
	_, toOwn := t.RoleChanges()
	if toOwn == nil || !t.inside.inUsersRole {
		return
	}
	if slices.ContainsFunc(t.queue, func(q queued) bool { return q.step != nil }) {
		t.queue = slices.Insert(t.queue, 0, queued{step: &driver.Step{Set: toOwn}})
		t.inside.inUsersRole = false
	}
}

// ReadsForOthers reports whether one round trip can read for the session and for all others of which
// this is true, each under its own settings.
func (s Session) ReadsForOthers() bool { return s.Traits.Pipelines && s.OnlySettingsDiffer() }

// SwitchTo has the reads that are queued from now on made for another caller. Unless the two have the
// same settings, ReadsForOthers must be true of both.
func (t *Txn) SwitchTo(c tenancy.Caller) {
	if step := t.switchTo(c); step != nil {
		t.Add(step, nil)
	}
}

// switchTo changes the caller, and returns the step that changes the settings, or nil if they stay.
func (t *Txn) switchTo(c tenancy.Caller) *driver.Step {
	before := t.OwnSettings()
	settings := c.OwnSettings()
	t.Caller = c
	changed, suffices := overwrites(before, settings)
	switch {
	case !suffices:
		return &driver.Step{Set: settings, ResetSettings: true}
	case len(changed) > 0:
		return &driver.Step{Set: changed}
	}
	return nil
}

// overwrites returns the settings that differ from those before, and whether it suffices to apply
// them on top. It does if they are all the service's own, such as "app.tenant", which any role may set.
func overwrites(before, after map[string]string) (changed map[string]string, suffices bool) {
	changed = map[string]string{}
	for name, value := range after {
		old, wasSet := before[name]
		if wasSet && old == value {
			continue
		}
		if !wasSet || !strings.Contains(name, ".") {
			return nil, false
		}
		changed[name] = value
	}
	return changed, len(before) == len(after)
}

// A CallersRow is a row that one caller asks about.
type CallersRow struct {
	tenancy.Caller
	row.Ref
}

// ReadTextForEach is ReadText for the rows of several callers, each read under its own settings.
func (t *Txn) ReadTextForEach(column int, rows []CallersRow) ([][]byte, error) {
	var steps []*driver.Step
	stepOfRow := make([]int, len(rows))
	for i, r := range rows {
		if step := t.switchTo(r.Caller); step != nil {
			steps = append(steps, step)
		}
		stepOfRow[i] = len(steps)
		steps = append(steps, t.textStep(r.Ref))
	}
	byStep, err := t.readText(column, steps)
	if err != nil {
		return nil, err
	}
	texts := make([][]byte, len(rows))
	for i, at := range stepOfRow {
		texts[i] = byStep[at]
	}
	return texts, nil
}
