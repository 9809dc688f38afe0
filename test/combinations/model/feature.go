package model

import (
	"fmt"
	"slices"
	"strings"
)

// Features is a set of features. Each constant is a set of one.
type Features uint64

// The features. A new one also needs a line in the list below.
const (
	NoTenant       Features = 1 << iota // no call names a tenant
	TenantColumn                        // TableConfig.TenantColumn
	Schemas                             // a schema for each tenant, chosen by search_path
	TenantPolicy                        // row security by tenant, under Config.Settings
	UserPolicy                          // row security by user, under Config.Settings
	Operators                           // AcrossTenants
	OperatorPolicy                      // row security lets operators through
	Ignore                              // TableConfig.Ignore, of the column beat
	Checks                              // a rule limits an account's amount
	Guards                              // a rule limits the sum of an account's items
	SharedGuards                        // items have a TenantColumn, and accounts have none
	Gates                               // a gate holds large withdrawals, and reviews are on
	Effects                             // each write adds a line to an outbox
	ShareCommits                        // TableConfig.ShareCommits
	NoAudit                             // TableConfig.NoAudit
	Triggers                            // a trigger stores notes in upper case
	Documents                           // a JSON column whose Go type lacks a member
	Recreation                          // accounts are deleted and created again
	Claims                              // Table.Claim
	Works                               // DB.Work
	DependsOn                           // the option, and Rows.DependsOn
	WithTx                              // a call in the caller's transaction
	Lock                                // the option
	IfVersion                           // the option
	OneAttempt                          // MaxAttempts(1), so that attempts run out
	Turns                               // calls queue on a row
	Keys                                // Idempotent
	Once                                // DB.Once
	PlainSQL                            // a write that does not go through occkit
	AskForApproval                      // a decision asks for a person
	TickEveryBox                        // a reviewer confirms every overwrite
	Actions                             // NewAction, for any rows
	RowActions                          // NewRowAction
	Previews                            // an action is previewed, and not run
	Edits                               // a reviewer changes the amount in an action's input
	SendBacks                           // DB.SendBack
	CloseEffects                        // Config.OnReviewClose adds a line to the outbox
	Reverts                             // TableConfig.Revertible, DB.Revert and Table.At
	Evictions                           // Table.Evict
	Erasures                            // Table.EraseRecords
)

// A feature says how one of the constants is drawn.
type feature struct {
	is   Features
	name string
	// percent is how often it is drawn, among scripts that have all that it needs.
	percent int
	// needs holds the features that it makes no sense without. They come earlier in the list.
	needs Features
	// inSteps says that it counts as covered only once a step that uses it has run.
	inSteps bool
}

var features = []feature{
	{is: NoTenant, name: "NoTenant"},
	{is: TenantColumn, name: "TenantColumn", percent: 50},
	{is: Schemas, name: "Schemas", percent: 20},
	{is: TenantPolicy, name: "TenantPolicy", percent: 30},
	{is: UserPolicy, name: "UserPolicy", percent: 35},
	{is: Operators, name: "Operators", percent: 55, inSteps: true},
	{is: OperatorPolicy, name: "OperatorPolicy", percent: 70, needs: Operators | TenantPolicy},
	{is: Ignore, name: "Ignore", percent: 55},
	{is: Checks, name: "Checks", percent: 35},
	{is: Guards, name: "Guards", percent: 60, inSteps: true},
	{is: SharedGuards, name: "SharedGuards", percent: 45, needs: Guards | TenantColumn},
	{is: Gates, name: "Gates", percent: 60},
	{is: Effects, name: "Effects", percent: 35},
	{is: ShareCommits, name: "ShareCommits", percent: 40},
	{is: NoAudit, name: "NoAudit", percent: 30},
	{is: Triggers, name: "Triggers", percent: 35},
	{is: Documents, name: "Documents", percent: 55, inSteps: true},
	{is: Recreation, name: "Recreation", percent: 50, inSteps: true},
	{is: Claims, name: "Claims", percent: 40, inSteps: true},
	{is: Works, name: "Works", percent: 65, inSteps: true},
	{is: DependsOn, name: "DependsOn", percent: 55, inSteps: true},
	{is: WithTx, name: "WithTx", percent: 40, inSteps: true},
	{is: Lock, name: "Lock", percent: 40, inSteps: true},
	{is: IfVersion, name: "IfVersion", percent: 40, inSteps: true},
	{is: OneAttempt, name: "OneAttempt", percent: 40, inSteps: true},
	{is: Turns, name: "Turns", percent: 40, inSteps: true},
	{is: Keys, name: "Keys", percent: 50, inSteps: true},
	{is: Once, name: "Once", percent: 40, inSteps: true},
	{is: PlainSQL, name: "PlainSQL", percent: 50, inSteps: true},
	{is: AskForApproval, name: "AskForApproval", percent: 85, needs: Gates, inSteps: true},
	{is: TickEveryBox, name: "TickEveryBox", percent: 85, needs: Gates, inSteps: true},
	{is: Actions, name: "Actions", percent: 65, inSteps: true},
	{is: RowActions, name: "RowActions", percent: 55, inSteps: true},
	{is: Previews, name: "Previews", percent: 75, needs: Actions, inSteps: true},
	{is: Edits, name: "Edits", percent: 90, needs: Actions | Gates, inSteps: true},
	{is: SendBacks, name: "SendBacks", percent: 75, needs: Gates, inSteps: true},
	{is: CloseEffects, name: "CloseEffects", percent: 65, needs: Gates},
	{is: Reverts, name: "Reverts", percent: 65, inSteps: true},
	{is: Evictions, name: "Evictions", percent: 60, inSteps: true},
	{is: Erasures, name: "Erasures", percent: 40, inSteps: true},
}

const (
	// PostgresOnly holds the features that the other engines do not have.
	PostgresOnly = Schemas | TenantPolicy | UserPolicy | OperatorPolicy

	// tenantStyles holds the features under which calls name a tenant.
	tenantStyles = TenantColumn | Schemas | TenantPolicy
)

// AllFeatures returns every feature.
func AllFeatures() Features {
	var all Features
	for _, f := range features {
		all |= f.is
	}
	return all
}

// ParseFeatures reads names that are separated by commas.
func ParseFeatures(names string) (Features, error) {
	var set Features
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == ',' }) {
		i := slices.IndexFunc(features, func(f feature) bool { return f.name == name })
		if i < 0 {
			return 0, fmt.Errorf("there is no feature %q: choose from %s", name, AllFeatures())
		}
		set |= features[i].is
	}
	return set, nil
}

// Has reports whether the set has all of some features.
func (set Features) Has(all Features) bool {
	return set&all == all
}

// HasAny reports whether the set has at least one of some features.
func (set Features) HasAny(some Features) bool {
	return set&some != 0
}

// String returns the names in the form that [ParseFeatures] reads.
func (set Features) String() string {
	var names []string
	for _, f := range features {
		if set.Has(f.is) {
			names = append(names, f.name)
		}
	}
	return strings.Join(names, ",")
}

// Pairs returns each pair of features in the set that one script can have.
func (set Features) Pairs() []Features {
	var pairs []Features
	for i, a := range features {
		for _, b := range features[:i] {
			pair := a.is | b.is
			whole := pair | a.needs | b.needs
			contradicts := whole.Has(NoTenant) && whole.HasAny(tenantStyles) || whole.Has(NoAudit|Reverts)
			if set.Has(pair) && !contradicts {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

// Without returns the set less some features, and less those that need them.
func (set Features) Without(some Features) Features {
	set &^= some
	for _, f := range features {
		if !set.Has(f.needs) {
			set &^= f.is
		}
	}
	return set
}

// consistent returns the set as a script can have it.
func (set Features) consistent() Features {
	set = set.Without(NoTenant)
	if !set.HasAny(tenantStyles) {
		set |= NoTenant
	}
	if set.Has(NoAudit) {
		set = set.Without(Reverts)
	}
	return set
}

// Covered returns the features of a script that were put to use, given those that its steps used.
func (set Features) Covered(bySteps Features) Features {
	for _, f := range features {
		if f.inSteps && !bySteps.Has(f.is) {
			set &^= f.is
		}
	}
	return set
}

// HasTenantColumn reports whether a table is configured with a TenantColumn.
func (set Features) HasTenantColumn(table string) bool {
	shared := table == Accounts && set.Has(SharedGuards)
	return set.Has(TenantColumn) && !shared
}
