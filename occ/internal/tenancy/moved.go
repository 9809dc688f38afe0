package tenancy

import "github.com/occkit/occkit/occ/driver"

// With no tenant named, a schema that is put in front of the occ_ tables becomes a scope of its own.
// That is right for one of several schemas, each with its own tables. But it also happens to a lone
// service whose path is reordered, or whose "$user" schema is created, and which then would not find
// its keys, reviews or history. This file tells the two apart.

// IsLoneSchemaInFront reports whether a table was found on a path whose first schema shares the occ_
// tables, with no sign that it is one of several such schemas.
func IsLoneSchemaInFront(t driver.Table, location driver.Location) bool {
	mayBeOneOfSeveral := t.NameInOtherSchemas || t.FirstSchemaHasOnlyOthers
	return location.SharesOwnTables && !mayBeOneOfSeveral
}

// BeforePathChanged returns the caller as it would be if its first schema had the occ_ tables itself,
// and reports whether that schema hides the records of that caller from this one.
func (c Caller) BeforePathChanged() (former Caller, isHidden bool) {
	isHidden = c.Scope.isSchema() && len(c.Inherited) == 0
	c.Scope = ""
	return c, isHidden
}
