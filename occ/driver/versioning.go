package driver

// A Versioning is what the database itself does to keep a table's version rising,
// whoever writes.
type Versioning struct {
	// Problem says why a write from outside occ might not move the version, and the way
	// out. It is empty if every one does.
	Problem string
	// StartsAtClock reports whether new rows start at the database's clock in microseconds.
	// That is the clock of the INSERT, which may commit much later.
	StartsAtClock bool
	// RecreationGap is how far above a key's last version the triggers start a row that takes
	// the key over, by an insert, a replace or a change of key. It is 0 if none do. If it is 1,
	// versions do not repeat, but they do not tell a new row from an update of the old one.
	RecreationGap int64
	// MayMissWrites reports whether a row can change and keep its version, as by a foreign
	// key's action on MySQL, or may do so because its triggers could not be tested.
	// Only the row itself then shows whether it has changed.
	MayMissWrites bool
}
