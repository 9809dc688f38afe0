package adopt

import (
	"go/version"
	"os"
	"testing"
)

func TestAdoptKnowsTheGoThatTheLibraryNeeds(t *testing.T) {
	gomod, err := os.ReadFile("../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	needed := version.Lang("go" + string(goDirective.FindSubmatch(gomod)[1]))
	if needed != "go"+libraryGo {
		t.Errorf("go.mod needs %s, and libraryGo is %s", needed, libraryGo)
	}
}
