// Package cluster tests occ on more than one server: a Galera cluster, MySQL's group
// replication, and PostgreSQL with a synchronous standby. The tests start their own servers.
package cluster
