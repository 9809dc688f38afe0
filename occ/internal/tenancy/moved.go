package tenancy

import "github.com/occkit/occkit/occ/driver"

// BeforePathChanged returns the caller as it would be if its first schema had the occ_ tables itself,
// and reports whether a table's records under that caller would be this one's, left behind.
//
// With no tenant named, a schema that is put in front of the occ_ tables becomes a scope of its own.
// That is right for one of several schemas, each with its own tables. But it also happens to a lone
// service whose path is reordered, or whose "$user" schema is created, and which then would not find
// its keys, reviews or history.
func (c Caller) BeforePathChanged(t driver.Table) (former Caller, isSameService bool) {
	if !c.Scope.isSchema() || len(c.Inherited) > 0 {
		return c, false
	}
	mayBeOneOfSeveral := t.NameInOtherSchemas || t.FirstSchemaHasOnlyOthers
	c.Scope = ""
	return c, !mayBeOneOfSeveral
}
