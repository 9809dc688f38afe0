package combinations

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/test/combinations/model"
)

var (
	seedFlag    = flag.Uint64("seed", 0, "run only the script of this `seed`, or with -scripts start at it")
	scriptsFlag = flag.Uint64("scripts", 0, "make a long run of this `number` of scripts on each engine, MariaDB too")
	withoutFlag = flag.String("without", "", "leave these `features` out, with commas between them")
	shrinkFlag  = flag.Int("shrink", 1, "shrink and report this `number` of scripts for each kind of fault")
)

const (
	// shortRun is the number of scripts that the short run always has. After those it runs only
	// scripts that have a pair of features which is not yet covered.
	shortRun = 24
	// choices is the number of seeds from which each of those scripts is picked.
	choices = 12
	// lastSeed is where the short run gives up on a pair.
	lastSeed = 20_000
)

func TestFeaturesWorkTogetherAsIfCallsRanOneAtATime(t *testing.T) {
	without, err := model.ParseFeatures(*withoutFlag)
	if err != nil {
		t.Fatal(err)
	}
	isShort := *scriptsFlag == 0 && *seedFlag == 0

	engines := []engine{pgxEngine, mysqlEngine(dbtest.MySQL), sqliteEngine}
	if !isShort {
		engines = append(engines, mysqlEngine(dbtest.MariaDB), mysqlOpenEngine())
	}
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			s := newSearch(newDatabase(t, e), without)
			if isShort {
				s.coverEveryPair()
			} else {
				s.runSeeds(max(*seedFlag, 1), max(*scriptsFlag, 1))
			}
			s.summarize()
		})
	}
}

// A search runs scripts on one engine, and reports their faults.
type search struct {
	t        *testing.T
	database *database
	features model.Features

	scripts int
	// uncovered holds the pairs of features that no script has used yet.
	uncovered []model.Features
	// failures holds the seeds that had each kind of fault.
	failures map[string][]uint64
}

func newSearch(d *database, without model.Features) *search {
	if !d.isPostgres() {
		without |= model.PostgresOnly
	}
	features := model.AllFeatures().Without(without)
	return &search{t: d.t, database: d, features: features, uncovered: features.Pairs(), failures: map[string][]uint64{}}
}

func (s *search) coverEveryPair() {
	s.runSeeds(1, shortRun)
	for first := uint64(shortRun + 1); first <= lastSeed && len(s.uncovered) > 0; first += choices {
		if seed, found := s.bestSeed(first); found {
			s.runSeed(seed)
		}
	}
	for _, pair := range s.uncovered {
		s.t.Errorf("no script has used both of %s", pair)
	}
}

// bestSeed picks, from the next few seeds, the one whose script may cover the most new pairs.
func (s *search) bestSeed(first uint64) (best uint64, found bool) {
	most := 0
	for seed := first; seed < first+choices; seed++ {
		features := model.Draw(seed, s.features).MayCover()
		left := slices.DeleteFunc(slices.Clone(s.uncovered), features.Has)
		if count := len(s.uncovered) - len(left); count > most {
			best, most = seed, count
		}
	}
	return best, most > 0
}

func (s *search) runSeeds(first, count uint64) {
	for i := range count {
		s.runSeed(first + i)
	}
}

func (s *search) runSeed(seed uint64) {
	script := model.Draw(seed, s.features)
	r := runScript(s.database, script)
	s.scripts++
	s.uncovered = slices.DeleteFunc(s.uncovered, script.Features.Covered(r.used).Has)

	for _, fault := range r.faults {
		s.failures[fault.Kind] = append(s.failures[fault.Kind], seed)
		if len(s.failures[fault.Kind]) <= *shrinkFlag {
			s.report(seed, script, fault)
		}
	}
}

// report fails the test with the smallest script that has a fault of the same kind.
func (s *search) report(seed uint64, script model.Script, fault *model.Fault) {
	small := model.Shrink(script, func(candidate model.Script) bool {
		again := runScript(s.database, candidate).faultOfKind(fault.Kind)
		if again != nil {
			fault = again
		}
		return again != nil
	})

	command := fmt.Sprintf("go -C test test ./combinations -run /%s -seed %d", s.database.name, seed)
	if *withoutFlag != "" {
		command += " -without " + *withoutFlag
	}
	s.t.Errorf("%s\n\n%s\n%s\n\nTo repeat it: %s\n", fault.Kind, small, fault.Detail, command)
}

func (s *search) summarize() {
	pairs := len(s.features.Pairs())
	s.t.Logf("%d scripts used %d of the %d pairs of features that can go together", s.scripts, pairs-len(s.uncovered), pairs)
	for _, kind := range slices.Sorted(maps.Keys(s.failures)) {
		seeds := s.failures[kind]
		s.t.Errorf("in %d of them, %s; the first seeds are %v", len(seeds), kind, seeds[:min(len(seeds), 10)])
	}
}
