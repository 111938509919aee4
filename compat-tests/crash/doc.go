// Package crash tests that a single Klamm keeps what it acknowledged when it is killed or its disk fills.
//
// A test prints the seed of its moments to kill, and -seed repeats them.
// The full disk is a tmpfs in a user namespace of the test's own, so that test needs Linux
// with unprivileged user namespaces.
package crash
