// Command bench measures occ beside hand-written sqlc code, SELECT … FOR UPDATE,
// GORM and ent. Run it with scripts/bench; docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	engines                []engine
	sections               []section
	loads                  []load
	size                   size
	durable, running       bool
	quick, write, features bool
	root                   string
	cpuProfile, memProfile string
	command                string
}

const quickNote = "These are quick sizes, far below those that the titles and targets name."

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if job, ok := os.LookupEnv(agentsVariable); ok {
		err = serveAgents(ctx, job, os.Stdin, os.Stdout)
	} else {
		err = run(ctx, os.Args[1:], os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (o options, err error) {
	o = options{engines: engines, sections: sections, loads: loads, size: fullSize}
	flags := flag.NewFlagSet("scripts/bench", flag.ExitOnError)
	choose(flags, "engines", &o.engines, func(e engine) string { return e.name })
	choose(flags, "sections", &o.sections, func(s section) string { return s.name })
	choose(flags, "loads", &o.loads, func(l load) string { return l.name })
	flags.BoolVar(&o.features, "features", false, "instead of the loads, time each feature through Go, HTTP and MCP")
	flags.BoolVar(&o.quick, "quick", false, "use small sizes, which show round trips and allocations but judge no target well")
	noFsync := flags.Bool("nofsync", false, "commit without fsync, so that the software's own cost shows")
	flags.BoolVar(&o.running, "running", false, "start no servers: use OCC_TEST_POSTGRES and OCC_TEST_MYSQL as they are")
	flags.BoolVar(&o.write, "write", false, "write the results to docs/benchmarks.md and docs/img/benchmark.svg")
	flags.StringVar(&o.root, "root", os.Getenv("OCC_ROOT"), "the checkout's `directory`")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile to `file`, tagged by engine, load and contender")
	flags.StringVar(&o.memProfile, "memprofile", "", "write a profile of allocations to `file`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag: see scripts/bench -h", flags.Arg(0))
	}
	if o.write && len(o.loads) < len(loads) {
		return o, errors.New("-write replaces whole tables: choose them with -sections, and not with -loads")
	}
	o.loads = slices.DeleteFunc(slices.Clone(o.loads), func(l load) bool {
		return !slices.ContainsFunc(o.sections, func(s section) bool { return s.has(l.name) })
	})
	if o.quick {
		o.size = quickSize
	}
	o.durable = !*noFsync
	o.command = "scripts/bench"
	flags.Visit(func(f *flag.Flag) {
		switch f.Name {
		case "engines", "sections", "loads":
			o.command += " -" + f.Name + " " + f.Value.String()
		case "features", "quick", "nofsync", "running":
			o.command += " -" + f.Name
		}
	})
	return o, nil
}

// choose defines a flag that narrows a list to the items that it names.
func choose[T any](flags *flag.FlagSet, flagName string, list *[]T, name func(T) string) {
	c := &choice[T]{all: *list, chosen: list, name: name}
	flags.Var(c, flagName, "the "+flagName+" to run, as a `list` with commas")
}

type choice[T any] struct {
	all    []T
	chosen *[]T
	name   func(T) string
}

func (c *choice[T]) names(list []T) (names []string) {
	for _, item := range list {
		names = append(names, c.name(item))
	}
	return names
}

func (c *choice[T]) String() string {
	if c.chosen == nil {
		return ""
	}
	return strings.Join(c.names(*c.chosen), ",")
}

func (c *choice[T]) Set(list string) error {
	*c.chosen = nil
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(c.names(c.all), name)
		if i < 0 {
			return fmt.Errorf("choose from %s", strings.Join(c.names(c.all), ", "))
		}
		*c.chosen = append(*c.chosen, c.all[i])
	}
	return nil
}

// run fails if a load does or a sum is wrong. A missed target is only reported.
func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "occ-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r := &report{options: o}
	if r.machine, err = describeMachine(dir); err != nil {
		return err
	}
	fmt.Fprintln(out, r.machine)
	if o.quick {
		fmt.Fprintln(out, quickNote)
	}

	finish, err := profile(o.cpuProfile, o.memProfile)
	if err != nil {
		return err
	}
	if o.features {
		err = timeFeatures(ctx, r, dir, out)
		return errors.Join(err, finish())
	}
	for _, e := range o.engines {
		err = errors.Join(err, runEngine(ctx, e, dir, r, out))
		if ctx.Err() != nil {
			break
		}
	}
	err = errors.Join(err, finish())
	r.printSummary(out)
	if o.write {
		err = errors.Join(err, r.writeDocs())
	}
	return err
}

func runEngine(ctx context.Context, e engine, dir string, r *report, out io.Writer) (err error) {
	s, err := startServer(ctx, e, dir, r.options)
	if err != nil {
		return fmt.Errorf("%s: %w", e.title, err)
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	r.servers = append(r.servers, s.description)
	fmt.Fprintf(out, "\n===== %s\n", s.description)

	for _, l := range r.loads {
		start, res := time.Now(), &result{engine: e.title, load: l.name}
		var failure error
		pprof.Do(ctx, pprof.Labels("engine", e.name, "load", l.name), func(ctx context.Context) {
			t := &trial{server: s, size: r.size, result: res}
			failure = l.run(ctx, t)
			failure = errors.Join(failure, t.finish(ctx, failure == nil))
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		fmt.Fprintf(out, "\n--- %s: %s (%.0f s)\n", l.name, l.title, time.Since(start).Seconds())
		if failure != nil {
			fmt.Fprintln(out, "FAILED:", failure)
			err = errors.Join(err, fmt.Errorf("%s, load %s: %w", e.title, l.name, failure))
			continue
		}
		res.print(out)
		r.results = append(r.results, res)
	}
	return err
}

// profile starts the profiles that have a file name.
func profile(cpu, memory string) (finish func() error, err error) {
	var samples, allocations strings.Builder
	if cpu != "" {
		if err := pprof.StartCPUProfile(&samples); err != nil {
			return nil, err
		}
	}
	return func() (err error) {
		if cpu != "" {
			pprof.StopCPUProfile()
			err = os.WriteFile(cpu, []byte(samples.String()), 0o600)
		}
		if memory != "" {
			err = errors.Join(err, pprof.Lookup("allocs").WriteTo(&allocations, 0),
				os.WriteFile(memory, []byte(allocations.String()), 0o600))
		}
		return err
	}, nil
}
