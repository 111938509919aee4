// Package clients tests real Kafka clients, unchanged, against Klamm and Apache Kafka.
//
// Each scenario is written once, over the client interface. To add a Go library, implement that
// interface. To add a client in another language, write a program that behaves as described
// at the program type. Then list it in mainClients or allClients.
package clients
