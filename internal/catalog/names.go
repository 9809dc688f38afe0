package catalog

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// OwnName returns the name of a trigger, function or table of occ's that serves a table.
func OwnName(table, role string) string { return "occ_" + Stem(table) + "_" + role }

var notPlain = regexp.MustCompile(`[^a-z0-9_]+`)

// Stem returns a form of a table's name that needs no quotes, is the table's
// own, and leaves room within PostgreSQL's 63 bytes.
func Stem(name string) string {
	plain := notPlain.ReplaceAllString(strings.ToLower(name), "_")
	if len(plain) <= 48 && strings.EqualFold(plain, name) {
		return plain
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.39s_%x", plain, sum[:4])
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
