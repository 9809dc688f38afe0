package sqlite_test

import (
	"os"
	"regexp"
	"strconv"
	"testing"
)

// A new adopter gets the oldest release that go.mod allows. On 1.48, occ's triggers make
// a service's own plain updates over ten times slower than on 1.63.
func TestTheOldestModerncIsOneOnWhichTriggersAreCheap(t *testing.T) {
	const oldestMinor = 63
	gomod, err := os.ReadFile("../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	match := regexp.MustCompile(`modernc\.org/sqlite v1\.(\d+)\.`).FindSubmatch(gomod)
	if match == nil {
		t.Fatal("go.mod does not require modernc.org/sqlite v1")
	}
	if minor, _ := strconv.Atoi(string(match[1])); minor < oldestMinor {
		t.Errorf("go.mod allows modernc.org/sqlite 1.%d, want at least 1.%d", minor, oldestMinor)
	}
}
