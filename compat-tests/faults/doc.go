// Package faults runs real Klamm processes and clients under a seeded mix of faults,
// and checks that nothing acknowledged is lost.
//
//	go test ./faults -run TestMixedFaults -v -faults.duration=20m -faults.seed=7 -timeout=30m
//
// TestSecureClusterUnderMixedFaults does the same with SASL_SSL on every listener.
//
// A seed fixes the faults, their victims and their lengths, but not how they meet the
// clients' requests. A failed run keeps each node's output and data, and the timeline.
//
// The faults are in nemesis, the proxies in network, the clients in workload, the rules
// in history, and what touches logs on disk in segments.
package faults
