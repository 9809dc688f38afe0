package apischema

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

// Row describes the listed columns of a row.
func Row(listed []projection.Field) *jsonschema.Schema {
	var columns []Property
	for _, column := range listed {
		columns = append(columns, Required(column.Name, Output(column)))
	}
	return Object("", columns...)
}

// ShownRow describes an [offer.ShownRow], which may be absent unless it is required.
func ShownRow(row *jsonschema.Schema, isRequired bool) []Property {
	return []Property{
		{Name: "version", Schema: Version("The version of the row as it is shown."), Required: isRequired},
		{Name: "row", Schema: row, Required: isRequired},
	}
}

// List describes an [offer.List].
func List(row *jsonschema.Schema) []Property {
	return []Property{
		Required("rows", Array("", Object("", ShownRow(row, true)...))),
		Optional("next_cursor", Scalar("string", "Present if there are more rows.")),
	}
}

// Page describes an [offer.Page].
func Page() []Property {
	limit := Scalar("integer", fmt.Sprintf("The most to list. The default is %d.", offer.DefaultPageSize))
	limit.Minimum = new(1.0)
	limit.Maximum = new(float64(offer.MaxPageSize))
	return []Property{
		Optional("cursor", Scalar("string", "The next_cursor of the page before.")),
		Optional("limit", limit),
	}
}

// Timeout describes the seconds for which a call may wait.
func Timeout(limits *offer.WaitLimiter, byDefault time.Duration) *jsonschema.Schema {
	s := Scalar("number", fmt.Sprintf("The longest to wait. The default is %g.", byDefault.Seconds()))
	s.Minimum = new(0.0)
	s.Maximum = new(limits.MaxWait.Seconds())
	return s
}

// History describes an [offer.History].
func History() []Property {
	entry := Object("",
		Required("op", Scalar("string", `"insert", "update", "delete", "touch" (only the version moved) or "outside" (an unrecorded write).`)),
		Required("version_before", Version("")),
		Required("version_after", Version("")),
		Optional("time", Scalar("string", "")),
		Optional("actor", Object("", Required("id", Scalar("string", "")), Optional("model", Scalar("string", "")))),
		Optional("reviewer", Scalar("string", "The person who approved the write.")),
		Optional("columns", Array("", Scalar("string", ""))),
		Optional("old", recordedValues("The values before, of the columns whose values are recorded.")),
		Optional("new", recordedValues("The values after.")),
	)
	return []Property{
		Required("entries", Array("", entry)),
		Optional("next_cursor", Scalar("string", "Present if there are older writes.")),
	}
}

// recordedValues describes columns as the audit log has them, which may be from before their types
// changed. It says outright that it has members, since a generator would otherwise give it none.
func recordedValues(description string) *jsonschema.Schema {
	s := Scalar("object", description)
	s.AdditionalProperties = &jsonschema.Schema{} // sent as true
	return s
}

// Lease describes an [offer.Lease].
func Lease() []Property {
	return []Property{
		Required("lease", Scalar("string", "Pass it with each change that is part of this work, and to renew and release.")),
		Required("expires", Scalar("string", "")),
		Required("lease_seconds", Scalar("number", "How long a claim or a renewal lasts.")),
	}
}

// ClaimedRow describes an [offer.ClaimedRow].
func ClaimedRow(row *jsonschema.Schema) []Property {
	return slices.Concat(ShownRow(row, true), Lease(), []Property{
		Required("unfinished", Scalar("integer", "How many earlier claims of this row did not finish.")),
		Optional("last_review", Object("How a person answered the change that an earlier claim of this row ended in. Take it into account.", reviewProperties()...)),
	})
}

// Review describes an [offer.Review].
func Review() []Property {
	return append(reviewProperties(),
		Optional("rules", Array("The rules that asked for a person.", Scalar("string", ""))),
		Edited(),
	)
}

// reviewProperties describe the members that every [offer.Review] may have.
func reviewProperties() []Property {
	return []Property{
		Required("review_id", Scalar("string", "")),
		Required("state", Scalar("string", `"open", "approved", "rejected", "expired", "superseded" (the call was sent again, and went through), `+
			`or "sent_back" (nothing was written: read the reason and the rows, and decide again).`)),
		Optional("reviewer", Scalar("string", "")),
		Optional("reason", Scalar("string", "What the reviewer said.")),
	}
}

// Edited describes an [offer.Edited].
func Edited() Property {
	edit := Object("",
		Required("field", Scalar("string", "")),
		Required("from", &jsonschema.Schema{Description: "The value that you gave."}),
		Required("to", &jsonschema.Schema{Description: "The value that was used."}),
	)
	return Optional("edited", Object("Present if a person changed your input before approving it. The action ran with their values.",
		Required("reviewer", Scalar("string", "")),
		Required("edits", Array("", edit)),
	))
}

// Replayed describes the mark of an answer that an earlier call has earned.
func Replayed() Property {
	return Optional("replayed", Scalar("boolean", "An earlier call did this. A row is as it is now, or absent if it is gone."))
}

// ActionResult describes an [offer.ActionResult].
func ActionResult(action *offer.Action) []Property {
	row := rowOfAnyTable(action, func(table offer.ShownTable) []Property {
		properties := ShownRow(Row(table.Read), false)
		if table.Key == nil {
			return properties
		}
		return append(properties, Optional("key", describedRow("The key of a deleted row.", table.Key)))
	})
	return []Property{
		Required("rows", Array("The rows that were written, of those that you may see, as they are now.", row)),
		Replayed(),
		Edited(),
	}
}

// ActionPreview describes an [offer.ActionPreview].
func ActionPreview(action *offer.Action) []Property {
	row := rowOfAnyTable(action, func(table offer.ShownTable) []Property {
		return []Property{
			Optional("changed", Array("The columns that an update would change.", Scalar("string", ""))),
			Optional("old", describedRow("The row as it is now.", table.Read)),
			Optional("new", describedRow("The row as it would be. A new row may get another key than this one.", table.Read)),
		}
	})
	return []Property{
		Required("rows", Array("The rows that would be written, of those that you may see.", row)),
		Required("needs_review", Scalar("boolean", "True if it would wait for a person.")),
		Optional("rules", Array("The rules that would ask for one.", Scalar("string", ""))),
	}
}

// rowOfAnyTable describes an entry of an action's answer, with a choice for each of its tables. A typed
// client tells them apart by the member "table".
func rowOfAnyTable(action *offer.Action, propertiesOf func(offer.ShownTable) []Property) *jsonschema.Schema {
	var choices []*jsonschema.Schema
	for _, table := range action.Tables() {
		name := &jsonschema.Schema{Type: "string", Enum: []any{table.Name}}
		properties := append([]Property{Required("table", name), opProperty()}, propertiesOf(table)...)
		choices = append(choices, Object("", properties...))
	}
	return &jsonschema.Schema{AnyOf: choices}
}

func describedRow(description string, columns []projection.Field) *jsonschema.Schema {
	s := Row(columns)
	s.Description = description
	return s
}

func opProperty() Property {
	return Required("op", Scalar("string", `"insert", "update", "delete", or "touch" (only the version moves).`))
}

// Version describes a row's version, which like any integer is in quotes if it is large.
func Version(description string) *jsonschema.Schema {
	return &jsonschema.Schema{Description: description, AnyOf: []*jsonschema.Schema{Scalar("integer", ""), Scalar("string", "")}}
}

// Details describes an [offer.Details].
func Details() []Property {
	violation := Object("", Required("rule", Scalar("string", "")), Required("detail", Scalar("string", "")))
	return []Property{
		Optional("violations", Array("The rules that the change breaks.", violation)),
		Optional("next_states", Array("The states that the row can go to now.", Scalar("string", ""))),
		Optional("review_id", Scalar("string", "The review that holds the write.")),
		Optional("rules", Array("The rules that asked for a person.", Scalar("string", ""))),
		Optional("reviewer", Scalar("string", "Who rejected the write.")),
		Optional("reason", Scalar("string", "What the reviewer said.")),
		Optional("sent_back", Object("The review before this one, if a person sent the request back.", reviewProperties()...)),
	}
}
