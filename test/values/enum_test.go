package values

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAWrongValueOfAnEnumIsRefusedWithItsColumnAndTheRightOnes(t *testing.T) {
	t.Parallel()
	for _, target := range targets {
		if target.name != "pgx" && target.name != "mysql" {
			continue
		}
		t.Run(target.name, func(t *testing.T) {
			s := newService(t, target)
			listing, err := s.tools.ListTools(t.Context(), nil)
			s.ok(err)
			if n := strings.Count(s.encode(listing), `"enum":["`); n != 2 {
				t.Errorf("the tools list the values of %d enums", n)
			}
			for _, front := range s.frontEnds() {
				for _, column := range []string{"an_enum", "required_enum"} {
					a := front.patch(1, shownRow{column: json.RawMessage(`"furious"`)})
					if !a.names(column) || !strings.Contains(a.text, `\"calm\"`) {
						t.Errorf("%s: %s gives %s", front.name, column, a.failure())
					}
				}
			}
		})
	}
}
