package catalog

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// OwnName returns the name of a trigger, function or table of occ's that serves a table.
// The role says which it is. Those of triggers are:
//
//	update    raises the version, if an update has not
//	stamp     does so for the timestamp columns of a SQLite table that has triggers to set them
//	insert    starts a new row above any earlier row that had its key
//	move      does so for a row whose key changes
//	delete    records the version of a deleted row
//	truncate  records those of all rows, on PostgreSQL
//	replace   runs before an insert, which may be a REPLACE that removes rows
//	displace  runs before an update, which on SQLite may be an UPDATE OR REPLACE that removes rows
//
// No table has all of them, and the engines share out the work in slightly different ways: see
// the templates in package migration. The table in which they record versions has the role "deleted".
func OwnName(table, role string) string { return "occ_" + Stem(table) + "_" + role }

var notPlain = regexp.MustCompile(`[^a-z0-9_]+`)

// Limits on a stem, in bytes. With "occ_" before it and a role after it, it must fit PostgreSQL's 63.
const (
	maxStem       = 48
	maxHashedStem = 39 // of the part before an underscore and 8 digits of a hash
)

// Stem returns the middle of the names of what occ makes for a table: the orders of
// occ_orders_update. It needs no quotes. A name that is too long, or has other characters than
// letters, digits and underscores, is followed by a hash, so that tables keep different stems.
func Stem(name string) string {
	plain := notPlain.ReplaceAllString(strings.ToLower(name), "_")
	if len(plain) <= maxStem && strings.EqualFold(plain, name) {
		return plain
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.*s_%x", maxHashedStem, plain, sum[:4])
}

var ownName = regexp.MustCompile(`^occ_(.+)_(update|insert|delete|move|replace|displace|truncate|stamp)$`)

// ParseName undoes [OwnName] for a trigger. Both results are empty for a name of another form.
// The stem need not be the table's, since a trigger keeps its name when the table gets another.
func ParseName(trigger string) (stem, role string) {
	parts := ownName.FindStringSubmatch(trigger)
	if parts == nil {
		return "", ""
	}
	return parts[1], parts[2]
}
