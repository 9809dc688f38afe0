package action

import "context"

// A RemoteCall is what an offer adds to one run of an action. The zero value adds nothing.
type RemoteCall struct {
	// Decide, if it is not nil, is a func(context.Context, *Row) error that a RowAction runs in the
	// place of its own function. It makes the same decision, inside the checks of this one request.
	Decide any
	// Reason is the caller's, for the audit log and for a reviewer.
	Reason string
	// RequestHasInput says that the request given to Idempotent names the action and its input. The key
	// is then stored as an Update would store it, and replays whatever a deploy does to the Go type.
	RequestHasInput bool
}

type remoteKey struct{}

// WithRemoteCall returns a context for one call of Run or Preview.
func WithRemoteCall(ctx context.Context, remote RemoteCall) context.Context {
	return context.WithValue(ctx, remoteKey{}, remote)
}

// TakeRemoteCall returns what WithRemoteCall has put on a context, and a context without it. So it does
// not reach another run that this one leads to, such as an approval from inside Config.OnReview.
func TakeRemoteCall(ctx context.Context) (context.Context, RemoteCall) {
	remote, found := ctx.Value(remoteKey{}).(RemoteCall)
	if !found {
		return ctx, RemoteCall{}
	}
	return context.WithValue(ctx, remoteKey{}, nil), remote
}
