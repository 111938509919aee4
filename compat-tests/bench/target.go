//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// A target is all that Klamm's median should be.
type target []bound

// A bound limits Klamm's median, or its ratio to a peer's if it names one.
type bound struct {
	peer  broker.Kind
	limit float64
	least bool
}

func atMostTimes(ratio float64, peer broker.Kind) target { return target{{peer: peer, limit: ratio}} }
func atLeastTimes(ratio float64, peer broker.Kind) target {
	return target{{peer: peer, limit: ratio, least: true}}
}
func atMostOneIn(n float64) target { return atMostTimes(1/n, broker.Kafka) }
func noMoreThanKafka() target      { return atMostTimes(1, broker.Kafka) }
func atLeast(least float64) target { return target{{limit: least, least: true}} }
func atMost(most float64) target   { return target{{limit: most}} }

func (t target) and(more target) target { return slices.Concat(t, more) }

func (r result) verdict() string {
	verdicts := make([]string, len(r.target))
	for i, b := range r.target {
		value := median(r.values[broker.Klamm])
		if b.peer != "" {
			value = r.ratio(b.peer)
		}
		switch verdicts[i] = b.String(); {
		case math.IsNaN(value):
		case b.least && value >= b.limit, !b.least && value <= b.limit:
			verdicts[i] += ": met"
		default:
			verdicts[i] += ": MISSED"
		}
	}
	return strings.Join(verdicts, "; ")
}

func (b bound) String() string {
	sign := "≤"
	if b.least {
		sign = "≥"
	}
	switch {
	case b.peer == "":
		return fmt.Sprintf("%s %g", sign, b.limit)
	case b.limit <= 0.25:
		return fmt.Sprintf("%s 1/%g of %s", sign, 1/b.limit, b.peer)
	default:
		return fmt.Sprintf("%s %g× %s", sign, b.limit, b.peer)
	}
}
