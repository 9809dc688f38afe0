package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/migration"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/schema"
)

type schemaFlags struct {
	engine, migrations string
	from               int
	write              bool
}

func schemaCommand() *cobra.Command {
	var o schemaFlags
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print or write the migration of the occ_ tables, for those who do not call DB.Migrate",
		Args:  arguments(0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return runSchema(cmd, o) },
	}
	f := cmd.Flags()
	f.StringVar(&o.engine, "engine", "", "postgresql, mysql or sqlite (default: that of the sqlc config)")
	f.IntVar(&o.from, "from", 0, "give only the upgrade from this `FORMAT` of the tables")
	f.BoolVar(&o.write, "write", false, "add it to your migrations, with the next number and a rollback")
	f.StringVar(&o.migrations, "migrations", "", "the `DIR` of your migrations (default: where they are)")
	return cmd
}

func runSchema(cmd *cobra.Command, o schemaFlags) error {
	p, err := project.Open()
	if err != nil {
		return err
	}
	own, err := ownTables(p, o)
	if err != nil || own.SQL == "" {
		return err
	}
	if o.write {
		return writeSchema(cmd, p, own, o.migrations)
	}
	text, err := own.Text(p, o.migrations)
	if err != nil && !errors.Is(err, project.ErrNoConfig) { // outside a project, the text is plain SQL
		return err
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// ownTables returns the SQL that the flags ask for.
func ownTables(p *project.Project, o schemaFlags) (own migration.OwnTables, err error) {
	if o.engine == "" {
		o.engine, err = projectEngine(p)
		if err != nil {
			return own, err
		}
	}
	migrations, err := schema.Migrations(o.engine)
	if err != nil {
		return own, err
	}
	if o.from < 0 || o.from > len(migrations) {
		return own, fmt.Errorf("--from must be 0 to %d, the formats that this release knows", len(migrations))
	}
	return migration.OwnTables{
		Engine: dburl.Engine(o.engine),
		SQL:    strings.Join(migrations[o.from:], "\n"),
		From:   o.from,
		To:     len(migrations),
	}, nil
}

func writeSchema(cmd *cobra.Command, p *project.Project, own migration.OwnTables, dir string) error {
	if err := own.Write(p, dir, time.Now()); err != nil {
		return err
	}
	changes, err := p.Files.Changes()
	if err != nil {
		return err
	}
	p.Run = "" // sqlc's code does not change, so apply need not run the project's own generator
	return apply(cmd.Context(), cmd.OutOrStdout(), p, changes)
}

// projectEngine returns the engine of the default sqlc config, if all of its entries have the same.
func projectEngine(p *project.Project) (string, error) {
	c, err := p.Config("")
	if errors.Is(err, project.ErrNoConfig) {
		return "", errors.New("there is no sqlc config here: pass --engine postgresql, mysql or sqlite")
	}
	if err != nil {
		return "", err
	}
	var engines []string
	for _, e := range c.Entries {
		engines = append(engines, string(e.Engine))
	}
	slices.Sort(engines)
	engines = slices.Compact(engines)
	if len(engines) != 1 {
		return "", fmt.Errorf("%s has the engines [%s]: choose one with --engine", p.Rel(c.Path), strings.Join(engines, ", "))
	}
	return engines[0], nil
}
