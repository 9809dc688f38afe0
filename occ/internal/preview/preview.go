// Package preview makes sure that the approval of an action commits only what its reviewer was shown.
//
// An action runs twice: once for the preview, in a transaction that is rolled back, and once at
// approval. The rows may move in between, and nothing is stored in between. So the preview comes
// with a token, which the approval brings back, and the second run is compared with that.
//
// The runs match if the second meets no gate that the first did not, and one of these holds:
//
//   - No row that the action reads has changed.
//   - Both write the same rows in the same way, and each value is the same. A number may instead be
//     moved by the same amount, so a debit of 800 matches whether it leaves 200 or 150. Versions,
//     timestamps and the generated keys of new rows do not count. Beside an Exec, whose statements
//     nobody sees, a number has to be moved by the same amount.
//
// A token passes through a browser, and a page may hide columns from its reviewer. So it holds only
// hashes, which are keyed with a secret that stays in the review.
package preview

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/row"
)

// A Run is what one run of an action has come to, just before its commit.
type Run struct {
	// Rows has each row that it has read or written, and each Exec, in the order of writing.
	Rows []Row
	// Gates names the rules that would hold it for a person.
	Gates []string
}

// A Row is one row of a Run.
type Row struct {
	row.Ref
	Op row.Op
	// Before and After are the row without and with the run's writes. Neither need exist.
	Before, After reflect.Value
	// ByAction marks a row that the action itself has read, as opposed to a guard that occ has touched.
	ByAction bool
	// KeyIsSerial marks a new row whose key the database has generated.
	KeyIsSerial bool
}

// Shown is a preview as its token describes it.
type Shown struct {
	hasher hasher
	token  token
}

// None is the token of a review that has no preview to show. It matches no run.
var None = token{}.encode()

// Token returns the token of a run on some input. Secret is that of the run's review, and at is when the
// run began, in microseconds by the database's clock.
func Token(secret, input []byte, run Run, at int64) string {
	h := hasher{secret: secret, input: input}
	values := valuesOf(run, input)
	t := token{Gates: run.Gates, Reads: h.reads(run), Versions: map[string]int64{}, At: at}
	for _, r := range run.Rows {
		if r.Op != row.Read && r.Before.IsValid() {
			t.Versions[h.rowName(r.ID)] = r.Table.Version(r.Before)
		}
	}
	for index, v := range values {
		if v.relative != "" {
			t.Alternatives = append(t.Alternatives, alternative{Index: index, Exact: h.short(v.exact), Relative: h.short(v.relative)})
		}
	}
	t.Writes = h.writes(values, t.Alternatives)
	return t.encode()
}

// SameRun reports whether two tokens are of runs that read and wrote the same, whenever those began.
func SameRun(a, b string) bool {
	first, isFirstValid := decodeToken(a)
	second, isSecondValid := decodeToken(b)
	second.At = first.At
	return isFirstValid && isSecondValid && first.encode() == second.encode()
}

// Parse reads a token, for a run on some input. It reports false if the text is no token.
func Parse(secret, input []byte, text string) (_ *Shown, ok bool) {
	t, ok := decodeToken(text)
	return &Shown{hasher: hasher{secret: secret, input: input}, token: t}, ok
}

// Version returns the version at which the preview showed a write to a row, and when the preview began.
// Only the audit log can tell whether a later version is of the same row, so Matches does not.
func (s *Shown) Version(id row.ID) (version, at int64, wasShown bool) {
	version, wasShown = s.token.Versions[s.hasher.rowName(id)]
	return version, s.token.At, wasShown
}

// Matches reports whether a run may be committed on the strength of the preview.
func (s *Shown) Matches(run Run) bool {
	for _, gate := range run.Gates {
		if !slices.Contains(s.token.Gates, gate) {
			return false
		}
	}
	readsAreUnchanged := bytes.Equal(s.token.Reads, s.hasher.reads(run))
	return readsAreUnchanged || s.writesTheSame(run)
}

func (s *Shown) writesTheSame(run Run) bool {
	values := valuesOf(run, s.hasher.input)
	if !bytes.Equal(s.token.Writes, s.hasher.writes(values, s.token.Alternatives)) {
		return false
	}
	// The hash covers the indexes of the alternatives, so each is that of a value.
	for _, shown := range s.token.Alternatives {
		v := values[shown.Index]
		isSame := bytes.Equal(shown.Exact, s.hasher.short(v.exact))
		isSameRelatively := bytes.Equal(shown.Relative, s.hasher.short(v.relative))
		if !isSame && !isSameRelatively {
			return false
		}
	}
	return true
}
