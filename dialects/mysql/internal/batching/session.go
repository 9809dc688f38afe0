package batching

import (
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// maxText is the longest text of a batch that is sent at once, if the server and the driver allow as much.
const maxText = 1 << 20

// A session is what a literal needs to know of a connection, to mean what a parameter would.
type session struct {
	// charset is the one in which the server reads a parameter. It is empty if the server then converts that to another.
	charset string
	// times is nil if a hook has given the connection another format than its connector's.
	times *timeFormat
	// maxText is the longest text that can be sent.
	maxText int
}

var (
	charsetName = regexp.MustCompile(`^[a-z0-9]+$`)
	// sampleTime shows the zone and the precision with which the driver spells a time.
	sampleTime = time.Date(2001, time.July, 2, 3, 4, 59, 123456789, time.UTC)
)

// readSession asks the server about the connection.
func (c *conn) readSession(ctx context.Context) (*session, error) {
	const query = "SELECT @@character_set_client, @@character_set_connection, CONCAT(@@max_allowed_packet), CONCAT(?) LIMIT 1"
	rows, err := c.queryAll(ctx, query, []sqldriver.NamedValue{{Ordinal: 1, Value: sampleTime}})
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, errors.New("occ: the server does not tell its character set")
	}
	text := func(column int) string { return fmt.Sprintf("%s", rows[0][column]) }
	clientCharset, connectionCharset, maxPacket, spelledTime := text(0), text(1), text(2), text(3)

	s := &session{maxText: maxText}
	if clientCharset == connectionCharset && charsetName.MatchString(clientCharset) {
		s.charset = clientCharset
	}
	if own, _ := c.connector.times.append(nil, sampleTime); string(own) == spelledTime {
		s.times = &c.connector.times
	}
	serverLimit, _ := strconv.Atoi(maxPacket)
	for _, limit := range []int{serverLimit, c.connector.maxPacket} {
		const header = 16
		if limit > 0 {
			s.maxText = min(s.maxText, limit-header)
		}
	}
	return s, nil
}
