package docs_test

import (
	"regexp"
	"strings"
	"testing"
)

// A block that names a file after its language is an excerpt of it, and so is compiled and run with it.
func TestExcerptsAreAsTheirFilesHaveThem(t *testing.T) {
	excerpt, found := regexp.MustCompile("(?s)```\\w+ (\\S+)\n(.*?)```"), 0
	for path, text := range pages(t) {
		for _, block := range excerpt.FindAllStringSubmatch(text, -1) {
			found++
			file, code := block[1], block[2]
			if !strings.Contains(read(t, "../"+file), code) {
				t.Errorf("%s quotes what %s does not have:\n%s", path, file, code)
			}
		}
	}
	if found == 0 {
		t.Error("the manual has no excerpts")
	}
}
