//go:build unix

package torture

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/occkit/occkit/test/torture/history"
)

var withMutants = flag.Bool("mutants", false, "build and torture each mutant")

// A mutant is occ with one safeguard taken out. It exists only as an overlay for the
// compiler, so that no switch in the real code can turn a safeguard off.
type mutant struct {
	name    string
	edits   []edit
	breaks  []history.Property // the torture must report all of these
	network bool               // it shows only if there are connections to cut
	engine  string             // if it shows on only one
	// cluster names the test of package cluster that must fail, for a race that the torture
	// would seldom meet.
	cluster string
	// conformance does so in package conformance, for a call that the torture does not make.
	conformance string
}

// An edit replaces every occurrence of a text in the files that match a pattern.
type edit struct{ files, from, to string }

var mutants = []mutant{
	{
		name:   "no version check",
		edits:  []edit{{"dialects/internal/statement/statement.go", "b.equal(l, l.Version, args[len(l.Key)])", `b.text(l.Names[l.Version], " >= "); b.arg(args[len(l.Key)])`}},
		breaks: []history.Property{history.Linearizable, history.Money},
	},
	{
		name:   "no insert of the key",
		edits:  []edit{{"occ/internal/commit/record.go", "\tif x.key == nil {\n\t\treturn nil, nil", "\tif true {\n\t\treturn nil, nil"}},
		breaks: []history.Property{history.Keys},
	},
	{
		name:   "no read check",
		edits:  []edit{{"occ/internal/commit/lock.go", "case answer.Verdict == validity.Unchanged:", "case r.Op == row.Read, answer.Verdict == validity.Unchanged:"}},
		breaks: []history.Property{history.Linearizable},
	},
	{
		name:   "no rules",
		edits:  []edit{{"occ/internal/commit/rules.go", "len(x.violations) > 0", "len(x.violations) < 0"}},
		breaks: []history.Property{history.Rules, history.Linearizable},
	},
	{
		name:   "no audit entry for a guard",
		edits:  []edit{{"occ/internal/commit/record.go", "if !r.Writes() {", "if !r.SubjectToRules() {"}},
		breaks: []history.Property{history.Audit},
	},
	{
		name: "no triggers",
		edits: []edit{
			{"internal/migration/*.sql.tmpl", "{{if not .NoTrigger}}", "{{if false}}"},
			{"occ/define.go", `case t.Spec.Triggers && found.Versioning.Problem != "":`, "case false:"}, // or start-up would refuse
		},
		breaks: []history.Property{history.Versions, history.Linearizable},
	},
	{
		name:   "keys shown in errors",
		edits:  []edit{{"occ/internal/row/ref.go", `"a row of " + r.Table.Name`, `r.Table.Name + " " + r.Text`}},
		breaks: []history.Property{history.Leaks},
	},
	{
		name: "a turn renewed for ever",
		edits: []edit{
			{"occ/internal/queue/holder.go", "ended = t.giveUpTicket(ended)", "_ = t"},
			{"test/torture/client_test.go", "patience = 2 * time.Minute", "patience = 15 * time.Second"},
		},
		breaks: []history.Property{history.Leaks},
	},
	{
		name:    "a lost reply taken for a failure",
		edits:   []edit{{"occ/internal/commit/commit.go", "\tif failure.InDoubt(err) {", "\tif false {"}},
		breaks:  []history.Property{history.Promises},
		network: true,
	},
	{
		name:   "no check of the stored row for a foreseen decision",
		edits:  []edit{{"occ/internal/validity/validity.go", "return t.SameVersion(ch.Seen, current) && !slices", "return t.SameVersion(ch.Seen, current) || !slices"}},
		breaks: []history.Property{history.Linearizable},
		engine: "postgres",
	},
	{
		name:   "a refusal on a foreseen row",
		edits:  []edit{{"occ/internal/turns/handover.go", "if !c.speculationHeld(ctx, ch) {", "if !c.pending.entry.Stored().IsValid() && false {"}},
		breaks: []history.Property{history.Linearizable},
	},
	{
		name:   "no gate",
		edits:  []edit{{"occ/internal/commit/rules.go", "if x.mustBeHeld(gates) {", "if x.DryRun {"}},
		breaks: []history.Property{history.Gates},
	},
	{
		name:   "approval with no confirmation",
		edits:  []edit{{"occ/internal/review/approval.go", "if unconfirmed != nil {", "if false {"}},
		breaks: []history.Property{history.Errors},
	},
	{
		name:   "approval that overwrites a number",
		edits:  []edit{{"occ/internal/review/judge.go", "case !it.writesNumber():", "case true:"}},
		breaks: []history.Property{history.Linearizable, history.Money},
	},
	{
		name:   "approval that does not compare with its preview",
		edits:  []edit{{"occ/internal/commit/rules.go", "return !x.Shown.Matches(", "return false && !x.Shown.Matches("}},
		breaks: []history.Property{history.Previews},
	},
	{
		name:   "approval that does not close its review",
		edits:  []edit{{"occ/internal/review/request.go", "u.Fences = append(u.Fences, commit.Fence{Query: r.Closing(", "_ = append(u.Fences, commit.Fence{Query: r.Closing("}},
		breaks: []history.Property{history.Reviews},
	},
	{
		name:   "approval with no close effect",
		edits:  []edit{{"occ/approve.go", "u.BeforeCommit = a.onClose", ""}},
		breaks: []history.Property{history.Closings},
	},
	{
		name:   "a replay that forgets an edit",
		edits:  []edit{{"occ/internal/commit/receipt.go", "receipt.Reviewer, receipt.Edits = x.Author.Reviewer, x.Author.Edits", ""}},
		breaks: []history.Property{history.Keys},
	},
	{
		name:   "no fence of a lease",
		edits:  []edit{{"occ/internal/claims/fence.go", "u.Fences = append(u.Fences, h.Fences()...)", ""}},
		breaks: []history.Property{history.Leases},
	},
	{
		name:   "rows of any tenant",
		edits:  []edit{{"occ/internal/tenancy/caller.go", "if t.Tenant < 0 || c.Operator {", "if true {"}},
		breaks: []history.Property{history.Tenants},
	},
	{
		name:   "reviews of any tenant",
		edits:  []edit{{"occ/internal/tenancy/records.go", "if c.Operator || owner == c.Scope {", "if true {"}},
		breaks: []history.Property{history.Tenants},
	},
	{
		name:   "keys that tenants share",
		edits:  []edit{{"occ/internal/tenancy/scope.go", "return append([]byte{dbformat.ScopedKey}, s.Name(string(key))...)", "return key"}},
		breaks: []history.Property{history.Keys},
	},
	{
		name:   "every change taken for an ignored one",
		edits:  []edit{{"occ/internal/validity/values.go", "return !ch.Table.Ignores(column)\n", "return false\n"}},
		breaks: []history.Property{history.Linearizable},
	},
	{
		name:   "no merge of a document",
		edits:  []edit{{"occ/internal/commit/document.go", "if !decided.NeedsStoredText(i) &&", "if true || !decided.NeedsStoredText(i) &&"}},
		breaks: []history.Property{history.Linearizable},
	},
	{
		name:   "no owner",
		edits:  []edit{{"occ/ownership.go", `case before != "" && before != c.Actor.ID:`, "case false:"}},
		breaks: []history.Property{history.Linearizable},
	},
	{
		name:   "a wait for nothing",
		edits:  []edit{{"occ/wait.go", "if until(", "if true || until("}},
		breaks: []history.Property{history.Linearizable},
	},
	{
		name:    "no pin of a row that was read",
		edits:   []edit{{"occ/internal/commit/transaction.go", "x.addReadsToWriteSet(t)", ""}},
		cluster: "TestGalera/of_two_works",
	},
	{
		name:    "no pin of a lease",
		edits:   []edit{{"occ/internal/commit/unit.go", "if f.Write != nil {", "if false {"}},
		cluster: "TestGalera/a_write_under_a_lease",
	},
	{
		name:    "a savepoint before the first write",
		edits:   []edit{{"dialects/internal/sqldb/join.go", "if c.engine.Traits.MultiPrimary &&", "if false &&"}},
		cluster: "TestGalera/a_write_that_is_refused",
	},
	{
		name:    "no wait for the standby after a lookup",
		edits:   []edit{{"occ/internal/session/standby.go", "if !s.Traits.Standby.Seen() {", "if true {"}},
		cluster: "TestNothingRests",
	},
	{
		name:    "a cancelled wait for the standby taken for a commit",
		edits:   []edit{{"occ/internal/session/txn.go", "if mayWaitForStandby &&", "if false && mayWaitForStandby &&"}},
		cluster: "TestNothingRests",
	},
	{
		name:    "a version trusted across a failover",
		edits:   []edit{{"occ/define.go", "t.Standby = db.traits.Standby", ""}},
		cluster: "TestNothingRests",
	},
	{
		name:        "a revert of a write that was built on",
		edits:       []edit{{"occ/internal/revert/later.go", "l.addColumns(e, w)", ""}},
		conformance: "TestAWriteThatSomebodyHasBuiltOn",
	},
	{
		name:        "a revert over plain SQL",
		edits:       []edit{{"occ/internal/revert/later.go", "if from.VersionAfter == to {", "if true {"}},
		conformance: "TestAfterPlainSQLTheValueMustStillBe",
	},
	{
		name:        "a revert that trusts its plan",
		edits:       []edit{{"occ/internal/revert/trail.go", "tr.later.add(e, isOwnRevert)", ""}},
		conformance: "TestARevertOverwritesNoWriteThatCameAfterItsPlan",
	},
	{
		name:        "a revert of a row that took over the key",
		edits:       []edit{{"occ/internal/revert/later.go", "l.replacement = l.outside", ""}},
		conformance: "TestAfterPlainSQLTheValueMustStillBe",
	},
	{
		name:        "a revert of half a commit",
		edits:       []edit{{"occ/internal/revert/select.go", "case op.isPruned:", "case false:"}},
		conformance: "TestPruningTakesTheKeptValues",
	},
	{
		name:        "a revert that deletes a row which others refer to",
		edits:       []edit{{"occ/internal/commit/restore.go", "\t\trefuseIfReferenced(t, r.Ref, r.Restore.Referrers)\n", ""}},
		conformance: "TestARowThatOthersReferToIsNotDeleted",
	},
	{
		name:        "an override of a rule that no plan has shown",
		edits:       []edit{{"occ/internal/row/revert.go", "case !slices.Contains(w.Lifts, r.Name):", "case len(slices.Clone(w.Lifts)) < 0:"}},
		conformance: "TestOverrideLiftsOnlyWhatThePlanHasShown",
	},
}

// overlay writes the mutant's files, and returns the path for go's -overlay flag.
func (m mutant) overlay(t *testing.T) string {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := filepath.Abs("../..")
	must(err)
	dir, replace := t.TempDir(), map[string]string{}
	for _, e := range m.edits {
		files, _ := filepath.Glob(filepath.Join(root, e.files))
		if len(files) == 0 {
			t.Fatalf("the mutant %q edits %s, which is gone: bring it up to date", m.name, e.files)
		}
		for _, file := range files {
			source, err := os.ReadFile(file)
			must(err)
			if !strings.Contains(string(source), e.from) {
				t.Fatalf("the mutant %q replaces %q, which %s no longer has: bring it up to date", m.name, e.from, file)
			}
			replace[file] = filepath.Join(dir, fmt.Sprint(len(replace)))
			must(os.WriteFile(replace[file], []byte(strings.ReplaceAll(string(source), e.from, e.to)), 0o600))
		}
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	must(err)
	path := filepath.Join(dir, "overlay.json")
	must(os.WriteFile(path, text, 0o600))
	return path
}

func TestTheMutantsStillMatchTheSource(t *testing.T) {
	for _, m := range mutants {
		m.overlay(t)
	}
}

func TestEachMutantIsCaught(t *testing.T) {
	if !*withMutants {
		t.Skip("scripts/torture --mutants runs this")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			if m.cluster != "" {
				m.huntInPackage(t, "../cluster", m.cluster)
				return
			}
			if m.conformance != "" {
				m.huntInPackage(t, "../conformance", m.conformance+"/^sqlite$")
				return
			}
			program := filepath.Join(t.TempDir(), "mutant.test")
			build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", m.overlay(t), "-o", program)
			if out, err := build.CombinedOutput(); err != nil {
				t.Fatalf("the mutant does not build: %v\n%s", err, out)
			}
			for engine := range strings.SplitSeq(cmp.Or(m.engine, *engines), ",") {
				if m.network && engine == "sqlite" {
					engine = "postgres"
				}
				m.hunt(t, program, engine)
			}
		})
	}
}

// hunt tortures a mutant until it is caught. That takes a race, so the first run, which
// nearly always does, is not the only chance.
func (m mutant) hunt(t *testing.T, program, engine string) {
	faults := 0
	if m.network {
		faults = 20
	}
	var out []byte
	for ops := 2000; ops <= 32000; ops *= 4 {
		out, _ = exec.CommandContext(t.Context(), program, "-test.run=^TestEveryGuarantee", "-test.v", "-engine", engine,
			fmt.Sprint("-seed=", *seed), fmt.Sprint("-ops=", ops), fmt.Sprint("-faults=", faults)).CombinedOutput()
		_, found, _ := strings.Cut(string(out), findingsHeading)
		found, _, _ = strings.Cut(found, "\n")
		caught := true
		for _, property := range m.breaks {
			caught = caught && strings.Contains(found, string(property))
		}
		if caught {
			fmt.Fprintf(t.Output(), "caught on %s in %d calls: %s\n", engine, ops, found)
			return
		}
	}
	t.Errorf("on %s, the torture did not report all of %q:\n%s", engine, m.breaks, out)
}

// huntInPackage requires that a test of another package fails for the mutant.
func (m mutant) huntInPackage(t *testing.T, pkg, pattern string) {
	test := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "-overlay", m.overlay(t), "-run", pattern, pkg)
	test.Env = append(os.Environ(), "CI=true")
	out, _ := test.CombinedOutput()
	name := cmp.Or(m.cluster, m.conformance)
	if !strings.Contains(string(out), "--- FAIL: "+name) || strings.Contains(string(out), "scripts/servers") {
		t.Fatalf("%s did not fail for it:\n%s", name, out)
	}
	fmt.Fprintf(t.Output(), "caught by %s", out[strings.Index(string(out), "--- FAIL"):])
}
