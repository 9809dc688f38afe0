package postgres

import (
	"encoding/json"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/occkit/occkit/occ/driver"
)

// In its exec and simple_protocol modes pgx does not ask the server for a parameter's
// type, and goes by the Go type: JSON's bytes would be sent as bytea, and a time without
// a zone would be moved to UTC. The catalog knows better.

func byColumn(types *pgtype.Map) func(driver.Column, any) any {
	return func(c driver.Column, v any) any {
		if _, known := types.TypeForOID(c.OID); !known {
			return v
		}
		text, err := types.Encode(c.OID, pgtype.TextFormatCode, v, []byte{})
		switch {
		case err != nil:
			return v // for pgx to refuse
		case text == nil:
			return nil
		}
		return string(text)
	}
}

// jsonAsText does for database/sql what can be done without pgx's types.
func jsonAsText(c driver.Column, v any) any {
	if raw, ok := v.(json.RawMessage); ok && c.JSON && raw != nil {
		return string(raw)
	}
	if raw, ok := v.([]byte); ok && c.JSON && raw != nil {
		return string(raw)
	}
	return v
}
