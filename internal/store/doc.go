// Package store keeps rows in WordPress's options table, on MySQL, MariaDB and
// SQLite. It knows nothing of what the rows mean.
//
// There is one way to write, [Store.Update], which runs a change under mutex
// rows that have the format of agents-api's, so that PHP and runctl keep each
// other out. Unlike PHP, we take, use and release a mutex inside one
// transaction, so a killed replica orphans no lock:
//
//	trip 1  BEGIN
//	        acquire  set each mutex row from the free value to our token, and see which we got
//	        read     the rows that the changes ask for, and the clock
//	trip 2  write    what the changes put and deleted
//	        fence    set each mutex row back to free where it still holds our token
//	        COMMIT
//
// A trip is one packet of statements. A mutex row that is missing or has expired
// takes a further trip, to create it or take it over.
//
// Calls that wait together share a transaction and so an fsync. A change may
// therefore run more than once, and must be a function of the rows it reads.
//
// Every error means that the change left nothing behind, except
// [ErrOutcomeUnknown].
package store
