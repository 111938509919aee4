// Package log stores partitions on disk: segments, indexes, leader epochs,
// producer state, recovery, retention and compaction. docs/storage.md lists the
// files and says what is durable when.
//
// Every method is safe for concurrent use. A fault of the disk is returned as
// KAFKA_STORAGE_ERROR.
//
// Locks are taken in this order: Store.cleaning, Log.work, Log.mu, catalog.writing, and then any
// one of Store.mu, catalog.mu, job.mu and a file's own. A log that takes over a
// folder name deletes the older log of that name while it holds its own locks.
package log
