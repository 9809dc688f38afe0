package project

// occ reads names and types from the Go of sqlc's own generator. A project whose Go comes from a
// plugin can still be adopted: a second config has that generator write the same package, for
// occ alone to read, and the project's own command writes the real one. This file tells the user so.

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// secondConfigName is the name that occ suggests for that config.
const secondConfigName = "sqlc.occ.yaml"

// A codegen is one use of a plugin in an entry.
type codegen struct {
	Plugin, Out string
	Options     map[string]any
}

// explainPlugin returns an error that tells how to adopt a table which only an entry with
// a plugin has. It returns nil if there is no such entry.
func (p *Project) explainPlugin(c *Config, t Table) error {
	for _, e := range c.Entries {
		if e.Out != "" || len(e.codegen) == 0 {
			continue
		}
		schema, err := p.schema(e)
		if err != nil {
			return err
		}
		if schema.Table(t.Schema, t.Name) == nil {
			continue
		}
		plugin := p.goPlugin(e)
		config, err := secondConfig(e, plugin)
		if err != nil {
			return err
		}
		path := p.Rel(filepath.Join(filepath.Dir(c.Path), secondConfigName))
		advice := fmt.Sprintf(pluginAdvice, p.Rel(c.Path), plugin.Plugin, path, config, t)
		return errors.New(advice)
	}
	return nil
}

const pluginAdvice = `%[1]s gets its code from the plugin %[2]s, and occ reads names and types only from sqlc's own Go generator.
Save this as %[3]s, without any option that only the plugin knows:

%[4]s
Then run:

occ adopt %[5]s --config %[3]s --run 'sqlc generate -f %[1]s'

Your plugin still writes all of sqlc's code. If %[1]s lists single files, add to it what occ adds to %[3]s.`

// goPlugin returns the plugin of an entry whose output has Go in it, or else its first.
func (p *Project) goPlugin(e *Entry) codegen {
	isGo := func(path string) bool { return strings.HasSuffix(path, ".go") }
	for _, plugin := range e.codegen {
		out := filepath.Join(filepath.Dir(e.Config.Path), plugin.Out)
		if slices.ContainsFunc(p.Files.List(out), isGo) {
			return plugin
		}
	}
	return e.codegen[0]
}

// secondConfig returns a config, to lie beside an entry's own, in which sqlc's generator has the options of a plugin.
func secondConfig(e *Entry, plugin codegen) (string, error) {
	relativeAll := func(paths []string) (all []string) {
		for _, path := range paths {
			all = append(all, relative(filepath.Dir(e.Config.Path), path))
		}
		return all
	}
	options := map[string]any{}
	maps.Copy(options, plugin.Options)
	options["out"] = plugin.Out

	type object = map[string]any
	config := struct {
		Version   string
		SQL       []object
		Overrides object `yaml:",omitempty"`
	}{
		Version: "2",
		SQL: []object{{
			"engine":  e.Engine,
			"schema":  relativeAll(e.Schema),
			"queries": relativeAll(e.Queries),
			"gen":     object{"go": options},
		}},
	}
	if global := e.Config.pluginOptions[plugin.Plugin]; global != nil {
		config.Overrides = object{"go": global}
	}

	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(config)
	return text.String(), err
}
