package validity

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/row"
)

// compareValues lists what has changed in a row since a decision saw it. Its verdict is Stale.
func compareValues(ch *row.Change, current reflect.Value) Answer {
	answer := Answer{Verdict: Stale, Changed: ch.Table.Diff(ch.Seen, current)}
	for _, column := range answer.Changed {
		if reliesOn(ch, column, current) || overwrites(ch, column, current) {
			answer.Conflicting = append(answer.Conflicting, column)
		}
	}
	return answer
}

// reliesOn reports whether the decision looked at what has changed in a column.
func reliesOn(ch *row.Change, column int, current reflect.Value) bool {
	if ch.Depends == nil {
		return !ch.Table.Ignores(column)
	}
	for _, dependency := range ch.Depends {
		if dependency.Column != column {
			continue
		}
		if dependency.Path == nil {
			return true
		}
		texts, err := documentsIn(column, ch.Seen, current)
		if err != nil || !jsondoc.Same(texts[0], texts[1], dependency.Path) {
			return true
		}
	}
	return false
}

// overwrites reports whether the decision's write would undo what has changed in a column. Writes
// to different members of a document do not, but only a generated update can store their merge.
func overwrites(ch *row.Change, column int, current reflect.Value) bool {
	if !slices.Contains(ch.Columns, column) {
		return false
	}
	mergesByMember := ch.Depends != nil && ch.Table.Columns[column].JSON && ch.Table.Generated()
	if !mergesByMember {
		return true
	}
	texts, err := documentsIn(column, ch.Seen, ch.Proposed, current)
	return err != nil || jsondoc.Collide(texts[0], texts[1], texts[2])
}

// documentsIn returns the JSON that some rows have in a column.
func documentsIn(column int, rows ...reflect.Value) (texts [][]byte, err error) {
	texts = make([][]byte, len(rows))
	for n, r := range rows {
		if texts[n], _, err = jsondoc.Text(r.Field(column)); err != nil {
			return nil, err
		}
	}
	return texts, nil
}
