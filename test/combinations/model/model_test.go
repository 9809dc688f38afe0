package model

import (
	"go/build"
	"slices"
	"strings"
	"testing"
)

func TestTheModelImportsOnlyTheStandardLibrary(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if strings.Contains(path, ".") {
			t.Errorf("it imports %s", path)
		}
	}
}

func TestEveryFeatureIsListedInTheOrderOfTheConstants(t *testing.T) {
	for i, f := range features {
		if f.is != 1<<i {
			t.Errorf("%s is not constant number %d", f.name, i)
		}
	}
}

func TestASeedAlwaysGivesTheSameScript(t *testing.T) {
	for seed := range uint64(20) {
		first, second := Draw(seed, AllFeatures()), Draw(seed, AllFeatures())
		if first.String() != second.String() {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, first, second)
		}
	}
}

func TestShrinkingKeepsOnlyWhatAFailureNeeds(t *testing.T) {
	script := Script{Features: TenantColumn | Operators | Keys | DependsOn, Steps: []Step{
		{Label: 1, Caller: bob, Operation: heartbeat, ID: 1},
		{Label: 2, Caller: alice, Operation: deposit, ID: 1, N: 10, Meanwhile: []Step{
			{Label: 3, Caller: operator, Operation: withdraw, ID: 1, N: 20, With: Keys | DependsOn},
		}},
	}}
	var hasKeyedWithdrawal func(Step) bool
	hasKeyedWithdrawal = func(s Step) bool {
		return s.Operation == withdraw && s.With.Has(Keys) || slices.ContainsFunc(s.Meanwhile, hasKeyedWithdrawal)
	}

	got := Shrink(script, func(s Script) bool { return slices.ContainsFunc(s.Steps, hasKeyedWithdrawal) })

	want := "features: NoTenant,Keys\n3. alice withdraws 20 from account 1 [Keys]\n"
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAnInterruptedCallMayRefuseOnOldValuesButNotWriteOnThem(t *testing.T) {
	for _, test := range []struct {
		amount   int64
		result   Result
		accepted bool
	}{
		{amount: openingAmount + 10, result: Refused, accepted: true},
		{amount: openingAmount - 10, result: Done, accepted: false},
	} {
		start := NewState(NoTenant)
		step := Step{Label: 1, Caller: alice, Operation: withdraw, ID: 1, N: test.amount}
		decision := start.Decide(step, start.sourceFor(alice))
		_, now := start.runAlone(Step{Label: 2, Caller: bob, Operation: deposit, ID: 1, N: 50})

		fault := now.Accept(Call{Step: step, Got: Outcome{Result: test.result, Decision: decision}, Moments: []*State{start}})

		if accepted := fault == nil; accepted != test.accepted {
			t.Errorf("a withdrawal of %d that returned %s: accepted is %t, want %t", test.amount, test.result, accepted, test.accepted)
		}
	}
}
