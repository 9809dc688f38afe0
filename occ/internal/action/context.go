package action

import "context"

// A Visible says whether a caller may see a row, which is a value of its table's row type.
type Visible func(table string, row any) bool

type visibleKey struct{}

// WithVisible returns a context under which a unit of work finds no row that visible refuses. It is
// for remote callers, whose offers may hide rows. No connection is held while visible runs.
func WithVisible(ctx context.Context, visible Visible) context.Context {
	return context.WithValue(ctx, visibleKey{}, visible)
}

// VisibleFrom returns what WithVisible has put on a context, or nil.
func VisibleFrom(ctx context.Context) Visible {
	visible, _ := ctx.Value(visibleKey{}).(Visible)
	return visible
}

type withoutPreviewKey struct{}

// WithoutPreview returns a context under which DB.Review gives only what a list of reviews does, with all
// the rows' names. It is for a remote caller that polls its review, and must not run the action each time.
func WithoutPreview(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutPreviewKey{}, true)
}

// WantsPreview reports false for a context from WithoutPreview.
func WantsPreview(ctx context.Context) bool { return ctx.Value(withoutPreviewKey{}) == nil }
