package occ

// WithoutOtherRows runs fn while the work's lists of rows are empty. In fn, a row can be found
// by the pointer that the decision holds, but not by going through the others.
func (w *Work) WithoutOtherRows(fn func()) {
	items, byGivenKey, byStoredKey := w.items, w.byGivenKey, w.byStoredKey
	w.items, w.byGivenKey, w.byStoredKey = nil, nil, nil
	fn()
	w.items, w.byGivenKey, w.byStoredKey = items, byGivenKey, byStoredKey
}
