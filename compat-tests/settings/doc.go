// Package settings starts Klamm from the settings that people already have: the forms of Kafka's stock
// properties files, and the environment blocks of compose files for the common images.
//
// The samples in testdata have the usual keys and values. Only these differ: each host is loopback,
// ${dir} is a folder of the node's own, ${secrets} one with keys, and any other ${name} is a free port.
// In a .env file, each [section] is a node, and the lines before the first belong to all.
package settings
