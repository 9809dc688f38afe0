package occ

// An Enum is a string type that knows its values. The schemas of an offer list them, and a
// [Lifecycle] is compared with them at start-up.
//
// `occ generate` writes the method for each enum that sqlc gives to a column of an adopted table.
// You can write it for a type of your own, such as the override of a text column.
type Enum interface {
	// EnumValues returns every value of the type, whichever one it is called on.
	EnumValues() []string
}
