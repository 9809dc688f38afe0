package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/schema"
)

func schemaCommand() *cobra.Command {
	var engine string
	var from int
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print the SQL of the occ_ tables, for those who do not call DB.Migrate",
		Args:  arguments(0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return runSchema(cmd.OutOrStdout(), engine, from) },
	}
	cmd.Flags().StringVar(&engine, "engine", "", "postgresql, mysql or sqlite (default: that of the sqlc config)")
	cmd.Flags().IntVar(&from, "from", 0, "print only the upgrade from this `FORMAT` of the tables")
	return cmd
}

func runSchema(w io.Writer, engine string, from int) error {
	if engine == "" {
		var err error
		engine, err = projectEngine()
		if err != nil {
			return err
		}
	}
	migrations, err := schema.Migrations(engine)
	if err != nil {
		return err
	}
	if from < 0 || from > len(migrations) {
		return fmt.Errorf("--from must be 0 to %d, the formats that this release knows", len(migrations))
	}
	_, err = io.WriteString(w, strings.Join(migrations[from:], "\n"))
	return err
}

// projectEngine returns the engine of the default sqlc config, if all of its entries have the same.
func projectEngine() (string, error) {
	p, err := project.Open()
	if err != nil {
		return "", err
	}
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
