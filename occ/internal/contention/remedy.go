package contention

// A Remedy is the setting that would spare a row most of its conflicts or waits.
type Remedy string

// The remedies.
const (
	NoRemedy     Remedy = ""
	Ignore       Remedy = "Ignore"
	DependsOn    Remedy = "DependsOn"
	ShareCommits Remedy = "ShareCommits"
)

// Remedy says which setting fits what has been counted. It knows what the decisions wrote, but not
// what they read.
func (c *Counts) Remedy() Remedy {
	writersKeepApart := c.Disjoint > c.Overlapping
	mostlyShareable := 2*c.Shareable > c.events()
	switch {
	case writersKeepApart && c.isOneSided():
		return Ignore
	case writersKeepApart:
		return DependsOn
	case mostlyShareable:
		return ShareCommits
	}
	return NoRemedy
}

// isOneSided reports whether the columns that cause conflicts are those whose own writers seldom lose,
// as with a heartbeat beside slow decisions.
func (c *Counts) isOneSided() bool {
	const (
		rare   = 10 // a column that causes less than one conflict in so many is passed over
		seldom = 4  // its writers lose at most once for so many conflicts that they cause
	)
	for column, changed := range c.Changed {
		isRare := changed*rare < c.Disjoint+c.Overlapping
		if !isRare && c.Written[column]*seldom > changed {
			return false
		}
	}
	return true
}
