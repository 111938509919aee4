// Package simulation runs the real controller and the real replication rules on one
// goroutine, over a model of logs, brokers and a hostile network. A seed decides
// everything, so a failure repeats:
//
//	go test ./replication/internal/simulation -seeds 100000
//	go test ./replication/internal/simulation -seed 42 -v
package simulation

import (
	"flag"
	"slices"
	"testing"
)

var (
	seeds   = flag.Uint64("seeds", 300, "how many seeds to simulate")
	oneSeed = flag.Uint64("seed", 0, "simulate only this seed, and log what happens")
)

func TestNoAcknowledgedRecordIsLostUnderFaults(t *testing.T) {
	if *oneSeed != 0 {
		simulate(t, *oneSeed, true)
		return
	}
	seen := map[string]int{}
	for seed := range *seeds {
		for what, times := range simulate(t, seed+1, false).seen {
			seen[what] += times
		}
	}
	t.Log(seen)
	for _, what := range []string{acknowledged, truncated, joined, lagged, ineligible, lostData, electedFromELR, electedByLogEnd, reassigned} {
		if seen[what] == 0 {
			t.Errorf("in %d runs, never %s", *seeds, what)
		}
	}
}

func TestASeedRepeatsItsRun(t *testing.T) {
	first, second := simulate(t, 7, false), simulate(t, 7, false)
	if first.scheduled != second.scheduled || !slices.Equal(first.committed, second.committed) {
		t.Errorf("one run had %d events and committed %d records, the other %d and %d",
			first.scheduled, len(first.committed), second.scheduled, len(second.committed))
	}
}
