// Package ecosystem runs programs that are built on Kafka against Klamm: Kafka Streams, Kafka Connect,
// MirrorMaker 2 and Burrow. It starts several JVMs, so `make ecosystem` runs it and `make compat` does not.
//
// With KLAMM_BROKERS=kafka, Kafka takes Klamm's place.
package ecosystem
