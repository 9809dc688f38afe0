// Package contention tells an operator which rows are busy, and who holds them up.
//
// The database cannot say that by itself. A call that loses writes nothing, and the calls that wait
// for a turn do so in the memory of their process. To store each such event would add writes just
// when the database has too many. So each process keeps count in memory, and once a second its
// [Reporter] stores what has changed in the table occ_contention:
//
//	a report of conflicts   the conflicts and waits of one minute, kept for an hour
//	a report of turns       who has each turn now and how many wait, kept for seconds
//
// [HotRows] and [Turns] add up the reports of all processes. A call that neither loses nor queues
// counts nothing, and a process without such calls sends nothing. On SQLite a write in the background
// can fail one of the service's own, so there any call may store the reports as it ends: see incall.go.
//
// An eviction travels the other way. It leaves a notice in the database, on which the Reporter of
// the holder's process ends the turn: see [Eviction].
package contention
