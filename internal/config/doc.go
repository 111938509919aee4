// Package config reads, checks and describes Klamm's settings, which have
// Apache Kafka's names.
//
// Gather collects a node's raw values and NewNode checks them. Node.Broker lays
// the cluster's dynamic values over those, and Broker.Topic a topic's own. All
// three results are immutable, so the package has no locks. Types, defaults,
// limits and descriptions come from one table of settings.
package config
