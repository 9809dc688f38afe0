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
