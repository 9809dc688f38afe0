// Package offer holds what remote callers can do with a table, for HTTP and MCP alike.
//
// Both front ends must hide the same rows and columns, set the same limits and report the same
// failures. So all of that is here, and they only parse requests and format answers.
//
// A service declares an occoffer.Offer. A front end opens it, and gets a [Table]:
//
//	table, err := offer.Open[Order, int64, DBTX](ordersOffer)
//	shown, err := table.Get(ctx, 7) // {"version":3,"row":{"id":7,"status":"new"}}
//	if err != nil {
//		failure := offer.FailureOf(err) // the code "not_found", also for a hidden row
//	}
//
// The service's own queries and decisions are the table's operations; see [Operation]. An
// [Action] works on the rows of several tables. Package projection decides which columns are
// shown, and decodes what callers send.
package offer

// OpenAny checks an *occoffer.Offer, and returns its *[Table]. Package occoffer sets it when it
// is initialized. This indirection lets the front ends reach an offer's unexported state, without
// an exported method that users would see. It takes any because a variable cannot be generic.
var OpenAny func(offer any) (AnyTable, error)

// Open checks an *occoffer.Offer, and returns its table. That is the same each time.
func Open[Row, Key, DBTX any](offer any) (*Table[Row, Key, DBTX], error) {
	table, err := OpenAny(offer)
	if err != nil {
		return nil, err
	}
	return table.(*Table[Row, Key, DBTX]), nil
}
