package combinations

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/combinations/model"
)

// A service is occkit, set up as a script's features say.
type service struct {
	features model.Features
	db       *occ.DB
	tables   map[string]*table
}

func newService(ctx context.Context, d *database, features model.Features) *service {
	s := &service{features: features, tables: map[string]*table{}}

	config := occ.Config{Logger: slog.New(slog.DiscardHandler), Trace: reportWaits}
	if features.Has(model.Gates) {
		config.OnReview = func(context.Context, occ.Review) {}
	}
	if features.Has(model.CloseEffects) {
		config.OnReviewClose = occ.EffectOnClose(postClosing)
	}
	if features.HasAny(model.PostgresOnly) {
		config.Settings = s.settings
	}
	var err error
	s.db, err = d.pool.open(ctx, config)
	d.must(err)

	if features.Has(model.Schemas) {
		ctx = occ.WithTenant(ctx, model.Tenants[0]) // a constructor needs a path that finds its table
	}
	for _, spec := range []spec{d.accounts, d.items} {
		s.tables[spec.Name], err = occ.NewTable(ctx, s.db, spec, s.tableConfig(spec.Name))
		d.must(err)
	}
	return s
}

// userKey is the context key of the user whom the service has authenticated.
type userKey struct{}

// contextOf returns the context of a step's calls. The actor's model carries the step's label
// into the audit trail.
func (s *service) contextOf(ctx context.Context, step model.Step) context.Context {
	ctx = context.WithValue(ctx, userKey{}, step.Caller.User)
	ctx = occ.WithActor(ctx, occ.Actor{ID: step.Caller.User, Model: fmt.Sprint(step.Label)})
	switch {
	case step.Caller.IsOperator():
		return occ.AcrossTenants(ctx, "a support ticket")
	case s.features.Has(model.NoTenant):
		return ctx
	default:
		return occ.WithTenant(ctx, step.Caller.Tenant)
	}
}

func (s *service) settings(ctx context.Context) map[string]string {
	settings := map[string]string{}
	tenant := occ.TenantFrom(ctx)
	if s.features.Has(model.Schemas) && tenant != "" {
		settings["search_path"] = tenant + ", public"
	}
	if s.features.HasAny(model.TenantPolicy | model.UserPolicy) {
		settings["role"] = serviceRole
		settings["app.tenant"] = tenant
	}
	if s.features.HasAny(model.UserPolicy | model.OperatorPolicy) {
		settings["app.user"], _ = ctx.Value(userKey{}).(string)
	}
	return settings
}

func (s *service) tableConfig(name string) occ.TableConfig[model.Row] {
	config := occ.TableConfig[model.Row]{
		NoAudit:      s.features.Has(model.NoAudit),
		Revertible:   s.features.Has(model.Reverts),
		ShareCommits: s.features.Has(model.ShareCommits),
	}
	if !config.NoAudit {
		config.AuditValues = []string{"name", "amount"}
	}
	if s.features.HasTenantColumn(name) {
		config.TenantColumn = "tenant"
	}
	if s.features.Has(model.Ignore) {
		config.Ignore = []string{"beat"}
	}
	if s.features.Has(model.Effects) {
		config.Effects = append(config.Effects, occ.Effect("outbox", postToOutbox))
	}
	if name == model.Accounts && s.features.Has(model.Checks) {
		config.Rules = append(config.Rules, occ.Check("largest amount", limitAmount))
	}
	if name == model.Accounts && s.features.Has(model.Gates) {
		config.Rules = append(config.Rules, occ.RequireApproval("large withdrawal", isLargeWithdrawal))
	}
	if name == model.Items && s.features.Has(model.Guards) {
		config.Rules = append(config.Rules, occ.Guarded("largest sum", s.accountOf, limitSumOfItems))
	}
	return config
}

func postToOutbox(ctx context.Context, tx dbtx, c occ.Change[model.Row]) error {
	line := model.OutboxLine(c.Actor.ID, orZero(c.Old), orZero(c.New))
	return post(ctx, tx, line)
}

func postClosing(ctx context.Context, tx dbtx, review occ.Review) error {
	return post(ctx, tx, model.ClosingLine(review.ID, string(review.State), inputOf(review).N))
}

func post(ctx context.Context, tx dbtx, line string) error {
	return execute(ctx, tx, fmt.Sprintf("INSERT INTO outbox (line) VALUES ('%s')", line))
}

func orZero(row *model.Row) model.Row {
	if row == nil {
		return model.Row{}
	}
	return *row
}

func limitAmount(c occ.Change[model.Row]) error {
	if c.New != nil && c.New.Amount > model.MaxAmount {
		return errors.New("the amount is too large")
	}
	return nil
}

func isLargeWithdrawal(c occ.Change[model.Row]) bool {
	return c.Old != nil && c.New != nil && c.Old.Amount-c.New.Amount >= model.LargeWithdrawal
}

func (s *service) accountOf(item model.Row) occ.Ref {
	return s.tables[model.Accounts].Ref(item.Parent)
}

func limitSumOfItems(ctx context.Context, tx dbtx, c occ.Change[model.Row]) error {
	if c.New == nil {
		return nil
	}
	sums, err := query(ctx, tx, sumQuery(model.Items, c.New.Parent), oneColumn[int64])
	if err != nil {
		return err
	}
	if sums[0] > model.MaxSumOfItems {
		return errors.New("the items add up to too much")
	}
	return nil
}

// onWaitKey is the context key of a function that is called when its call waits for a turn.
type onWaitKey struct{}

func reportWaits(ctx context.Context, span occ.Span) (context.Context, func(occ.Outcome)) {
	if onWait, wanted := ctx.Value(onWaitKey{}).(func()); wanted && span.Kind == occ.SpanWait {
		onWait()
	}
	return ctx, func(occ.Outcome) {}
}
