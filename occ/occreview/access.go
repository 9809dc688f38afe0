package occreview

import (
	"errors"
	"net/http"
	"slices"
)

// checkAccess makes sure that the config says in exactly one way who may use the page.
func (c Config) checkAccess() error {
	if c.Authenticate == nil {
		switch {
		case c.Authorize == nil:
			return errors.New("occreview: Config.Authorize or Config.Authenticate is required: give it a function that names the reviewer")
		case c.ReviewerRole != "":
			return errors.New("occreview: Config.ReviewerRole needs Config.Authenticate: with Authorize, check the role there")
		}
		return nil
	}
	switch {
	case c.Authorize != nil || c.Tenant != nil:
		return errors.New("occreview: Config.Authenticate takes the place of Authorize and Tenant: leave those out")
	case c.ReviewerRole == "":
		return errors.New("occreview: set Config.ReviewerRole, or any agent that Authenticate knows could approve writes")
	}
	return nil
}

// reviewerOf asks the service who sent a request, and reports whether they may use the page.
// An empty tenant leaves that to the request's context.
func (c Config) reviewerOf(r *http.Request) (name, tenant string, ok bool) {
	if c.Authenticate != nil {
		caller, err := c.Authenticate(r.Context(), r.Header)
		isKnown := err == nil && caller.Actor.ID != ""
		return caller.Actor.ID, caller.Tenant, isKnown && slices.Contains(caller.Roles, c.ReviewerRole)
	}
	name, err := c.Authorize(r)
	if err != nil || name == "" {
		return "", "", false
	}
	if c.Tenant == nil {
		return name, "", true
	}
	tenant, err = c.Tenant(r)
	return name, tenant, err == nil && tenant != ""
}
