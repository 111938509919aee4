// Package wire reads and writes what travels between Kafka clients and brokers:
// request headers, response frames, record batches and their codecs. It checks a
// produced batch as Kafka does, and describes a response as bytes plus file ranges
// so that records can go from the page cache to a socket without a copy.
//
// It takes no locks and starts no goroutines.
package wire
