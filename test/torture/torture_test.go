//go:build unix

package torture

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/occkit/occkit/test/torture/history"
)

// The defaults are for go test. scripts/torture has its own.
var (
	seed    = flag.Uint64("seed", 1, "of the requests and the faults")
	ops     = flag.Int("ops", 600, "the least number of calls on each engine")
	faults  = flag.Int("faults", 6, "the number of faults on each engine")
	engines = flag.String("engine", "sqlite", setUps+", or several with commas")
	keep    = flag.String("keep", os.TempDir(), "the directory for the history of a run that finds something")
)

const findingsHeading = "findings against each property: "

func TestMain(m *testing.M) {
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it reports each cut connection
	profile := os.Getenv(profileVariable)
	if profile == "" {
		os.Exit(m.Run())
	}
	if err := runClient(profile); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestEveryGuaranteeHoldsUnderFaults(t *testing.T) {
	if *ops < 1 || *faults < 0 || *ops > maxCalls/2 {
		t.Fatalf("--ops must be 1 to %d, and --faults must not be negative", maxCalls/2)
	}
	for engine := range strings.SplitSeq(*engines, ",") {
		t.Run(engine, func(t *testing.T) {
			t.Parallel() // much of a short run is waiting, for a server or a lease
			r := newRun(t, engine, *seed, *ops)
			r.torture(*ops, newPlan(rand.New(rand.NewPCG(*seed, 2)), r.engine, *faults))
			took := r.now()
			r.stopClients()
			if err := context.Cause(r.ctx); err != nil {
				r.leak("%v", err)
			}
			r.readOutcome()
			findings := append(r.Check(), r.leaks...)
			r.summarize(t.Output(), took, len(findings))

			shown := map[history.Property]int{}
			for _, f := range findings {
				if shown[f.Property]++; shown[f.Property] <= 3 {
					t.Error(f)
				}
			}
			if len(findings) > 0 {
				t.Errorf(findingsHeading+"%s\nscripts/torture --engine %s --seed %d --ops %d --faults %d",
					tally(shown), engine, *seed, *ops, *faults)
				r.save(engine, findings)
			}
			// An occ that refused everything would keep every other promise.
			if len(r.Writes) < *ops/20 {
				t.Errorf("only %d rows were written, which proves nothing", len(r.Writes))
			}
		})
	}
}
