// Package schema describes the benchmark's table to ent.
package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
)

// Account is a row of accounts.
type Account struct{ ent.Schema }

// Fields lists the columns.
func (Account) Fields() []ent.Field {
	return []ent.Field{
		field.Int64("id"),
		field.String("owner"),
		field.String("status"),
		field.String("note"),
		field.Int64("balance"),
		field.Int64("version"),
	}
}
