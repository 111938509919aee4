// Package limits checks that clients which misbehave leave a Klamm process serving the others.
// Its tests run on Linux, on loopback, against brokers of their own.
package limits
