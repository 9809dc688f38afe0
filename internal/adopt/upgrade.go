package adopt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/occkit/occkit/internal/check"
	"github.com/occkit/occkit/internal/livedb"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
)

// Upgrade plans the migrations that bring the triggers of adopted tables up to
// date. With a db, it leaves out the tables whose triggers are as they should be.
func Upgrade(ctx context.Context, p *project.Project, tables []project.Located, dir string, db *livedb.DB) (all []migration.Placed, _ error) {
	for i, t := range tables {
		if slices.ContainsFunc(tables[:i], t.SharesSchema) {
			continue // the migration for another entry serves this one too
		}
		placed, err := upgrade(ctx, p, t.Table, dir, db)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Table, err)
		}
		if placed.Path != "" {
			all = append(all, placed)
		}
	}
	return all, nil
}

// upgrade plans the migration for one table. The result has no Path if the table needs none.
func upgrade(ctx context.Context, p *project.Project, table project.Table, dir string, db *livedb.DB) (migration.Placed, error) {
	p.Rescan() // the table before may have changed a schema file
	t, err := p.Locate(table, "")
	if err != nil {
		return migration.Placed{}, err
	}
	if db == nil {
		return migration.Upgrade(p, t, dir, nil, time.Now())
	}
	if err := learnFrom(ctx, db, &t); err != nil {
		return migration.Placed{}, err
	}
	found, err := check.CompareTriggers(ctx, t, db)
	if err != nil || found.Current() {
		return migration.Placed{}, err
	}
	installed := &migration.Installed{Stem: found.Stem, Strays: found.Strays}
	return migration.Upgrade(p, t, dir, installed, time.Now())
}
