package revert

import "testing"

// LimitCarriedBytes lowers the limit for one test.
func LimitCarriedBytes(t *testing.T, limit int) {
	usual := maxCarriedBytes
	maxCarriedBytes = limit
	t.Cleanup(func() { maxCarriedBytes = usual })
}
