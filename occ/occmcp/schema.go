package occmcp

import (
	"time"

	"github.com/occkit/occkit/occ/internal/apischema"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

func (t *tableTools[Row, Key, DBTX]) keyProperty() apischema.Property {
	return apischema.Required("key", apischema.Key(t.table.View.Key))
}

func (t *tableTools[Row, Key, DBTX]) versionProperty() apischema.Property {
	return apischema.Required("version", apischema.VersionInput("The version that you read with "+t.toolName("get")+", and decided on."))
}

// rowProperties describe an [offer.ShownRow], which may be absent unless it is required.
func (t *tableTools[Row, Key, DBTX]) rowProperties(isRequired bool) []apischema.Property {
	return apischema.ShownRow(apischema.Row(t.table.View.Read), isRequired)
}

func timeoutProperty(limits *offer.WaitLimiter, byDefault time.Duration) apischema.Property {
	return apischema.Optional("wait_seconds", apischema.Timeout(limits, byDefault))
}

func idempotencyKeyProperty(isRequired bool) apischema.Property {
	s := apischema.Scalar("string", "A unique text for this call, such as a UUID. If a call is sent twice with the same one, the second reports the result of the first.")
	s.MaxLength = new(maxKeyBytes)
	return apischema.Property{Name: "idempotency_key", Schema: s, Required: isRequired}
}

func reasonProperty() apischema.Property {
	return apischema.Optional("reason", apischema.Scalar("string", "Why you do this, for the audit trail and for anyone who must approve it."))
}

// fenceProperty is the lease that a write is made under.
func fenceProperty() apischema.Property {
	return apischema.Optional("lease", apischema.Scalar("string", "If this is work that you have claimed, the claim's lease. Then nothing is written if you have lost it."))
}

// actionInputProperties describe the argument "input" of an action. An action with no parameters
// has no such argument, since Gemini refuses an object with no properties.
func actionInputProperties(params *projection.Params) []apischema.Property {
	if len(params.Fields) == 0 {
		return nil
	}
	s := apischema.Object("", apischema.Params(params)...)
	return []apischema.Property{{Name: "input", Schema: s, Required: len(s.Required) > 0}}
}
