package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"

	"github.com/occkit/occkit/dialects/internal/sqldb"
	"github.com/occkit/occkit/occ"
)

// causal is the bits of wsrep_sync_wait that have reads, updates and inserts wait until
// their node has applied all that the cluster has committed.
const causal = 7

// inspectCluster reports whether the server is a node of a Galera cluster, and refuses one
// on which occ could not keep its promises.
func inspectCluster(ctx context.Context, pool *sql.DB) (galera bool, _ error) {
	vars, err := showVariables(ctx, pool, "wsrep_on", "wsrep_provider", "wsrep_sync_wait",
		"group_replication_group_name", "group_replication_single_primary_mode")
	if err != nil {
		return false, err
	}
	galera = vars["wsrep_on"] == "ON" && vars["wsrep_provider"] != "none"
	waits, _ := strconv.Atoi(vars["wsrep_sync_wait"])
	switch {
	case galera && waits&causal != causal:
		return false, errors.New("a node of this Galera cluster may answer from the past, and so miss a key or a write: " +
			"add wsrep_sync_wait=7 to the DSN")
	case vars["group_replication_group_name"] != "" && vars["group_replication_single_primary_mode"] == "OFF":
		return false, errors.New("in multi-primary group replication a lock holds on only one member, " +
			"so two commits could each miss the other: run the group in single-primary mode")
	}
	return galera, nil
}

// watched guards against a node that aborts a transaction for another's sake, and loses the
// error. The statements after that would commit by themselves.
func (s session) watched(galera bool) *sqldb.Watched {
	if !galera {
		return nil
	}
	w := &sqldb.Watched{
		Begin: []string{"SET autocommit = 0", "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION", "SAVEPOINT occ_begun"},
		Reset: "SET autocommit = 1",
		Intact: func(ctx context.Context, tx sqldb.DBTX) error {
			return probe(ctx, tx, "RELEASE SAVEPOINT occ_begun", "SAVEPOINT occ_begun")
		},
		Unjoinable: fmt.Errorf("%w: a Galera node can end your transaction unseen, and then commit each statement by itself: "+
			"write without WithTx, or on a pool with autocommit=0", occ.ErrInvalid),
	}
	if s.noAutocommit { // it may have come with a transaction open
		w.Begin[0] = "ROLLBACK"
		w.Reset = "SET autocommit = 0"
		w.Unjoinable = nil
	}
	return w
}
