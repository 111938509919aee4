// Package tools runs Apache Kafka's command-line tools, unchanged, against Klamm and Kafka.
//
// What a tool changes is checked with franz-go, and what it prints is compared with what franz-go
// set up. Each test is written once for both brokers, so Kafka proves what it expects.
package tools
