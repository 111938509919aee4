// Package clients tests real Kafka clients, unchanged, against Klamm and Apache Kafka.
//
// Each scenario is written once, over the interfaces producer, consumer, admin and transactor, and
// franz-go checks what a client did. To add a Go library, implement those interfaces. To add a client
// in another language, write a program that behaves as described at the program type.
// Then list it in allClients.
package clients
