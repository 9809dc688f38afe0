package migration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/project"
)

// chooseSeries returns the migrations in dir or, if that is empty, those that create t.
func chooseSeries(p *project.Project, t project.Located, dir string) (series, error) {
	if dir != "" {
		return namedSeries(p, dir)
	}

	dirs := candidateDirs(p, t)
	switch len(dirs) {
	case 0:
		// The schema file is all there is, but databases that exist need the change too.
		upgrades := filepath.Join(filepath.Dir(t.Def.Created.File), "upgrades")
		return series{dir: upgrades, unnumbered: true}, nil
	case 1:
		return readSeries(&p.Files, dirs[0]), nil
	}
	for i := range dirs {
		dirs[i] = p.Rel(dirs[i])
	}
	return series{}, fmt.Errorf("the migrations of %s may be in %s: choose with --migrations DIR", t.Table, strings.Join(dirs, " or "))
}

// namedSeries returns the migrations in the directory that the user has named.
func namedSeries(p *project.Project, dir string) (series, error) {
	dir = p.Path(dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return series{}, fmt.Errorf("--migrations: there is no directory %s", p.Rel(dir))
	}
	return readSeries(&p.Files, dir), nil
}

// candidateDirs returns the directories that may hold the migrations of a table.
// There are several only if nothing in the project tells them apart.
func candidateDirs(p *project.Project, t project.Located) []string {
	created := t.Def.Created.File
	lacksTool := func(dir string) bool { return !readSeries(&p.Files, dir).hasTool() }

	inSchema := migrationsDirInSchema(p, t)
	if inSchema != "" && !lacksTool(inSchema) {
		return []string{inSchema}
	}
	outside := migrationsDirsOutsideSchema(p, t)
	if inSchema == "" {
		if slices.Contains(outside, filepath.Dir(created)) {
			return []string{filepath.Dir(created)}
		}
		return outside
	}

	// sqlc reads plain numbered files. They may be the migrations, or no more than a schema in parts.
	// They are the latter if the config lists them one by one while a tool keeps another series.
	withTool := slices.DeleteFunc(outside, lacksTool)
	listedByName := slices.Contains(t.Entry.Schema, created)
	if listedByName && len(withTool) > 0 {
		return withTool
	}
	return append(withTool, inSchema)
}

// migrationsDirInSchema returns the directory of the migrations that sqlc reads for a table, or "".
func migrationsDirInSchema(p *project.Project, t project.Located) string {
	created := t.Def.Created.File
	if isMigration(created) {
		return filepath.Dir(created)
	}
	// The table is from a base schema, which migrations may follow.
	files := p.Files.Expand(t.Entry.Schema)
	later := files[slices.Index(files, created):]
	for _, path := range slices.Backward(later) {
		if isMigration(path) {
			return filepath.Dir(path)
		}
	}
	return ""
}

// migrationsDirsOutsideSchema returns the directories of migrations that sqlc
// does not read, and that either create a table or lie beside its schema file.
func migrationsDirsOutsideSchema(p *project.Project, t project.Located) []string {
	var dirs []string
	for _, dir := range allMigrationsDirs(p) {
		files := slices.DeleteFunc(p.Files.Expand([]string{dir}), func(path string) bool { return !isMigration(path) })
		if len(files) == 0 || t.Entry.Config.ReadsAsSchema(files[0]) {
			continue
		}
		isBesideSchema := dir == filepath.Dir(t.Def.Created.File)
		if isBesideSchema || createsTable(p, files, t) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// allMigrationsDirs returns each directory of the module that has a numbered SQL file.
func allMigrationsDirs(p *project.Project) []string {
	isSQLMigration := func(name string) bool { return strings.HasSuffix(name, ".sql") && isMigration(name) }
	var dirs []string
	for _, path := range p.Walk(isSQLMigration) {
		if dir := filepath.Dir(path); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// createsTable reports whether migrations can be read, and leave a table of t's name behind.
func createsTable(p *project.Project, migrations []string, t project.Located) bool {
	schema, err := p.Files.ScanSchema(t.Def.Engine, migrations)
	return err == nil && schema.Table(t.Schema, t.Name) != nil
}
