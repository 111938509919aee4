package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// deliberate is a difference that stays. docs/compatibility.md has a row for each, under its name.
type deliberate struct {
	name   string
	reason string
	// covers gets a difference, and the exchanges up to and including the one that it is in.
	covers func(d difference, history []*exchange) bool
	// diverges says that the brokers then hold different state, so the sequence ends.
	diverges bool
}

var deliberates = []*deliberate{}

func explain(d difference, history []*exchange) *deliberate {
	for _, known := range deliberates {
		if known.covers(d, history) {
			return known
		}
	}
	return nil
}

const maxRetries = 12

// isPassing tells the retriable errors that Kafka gives where Klamm waits. Kafka is asked again.
func isPassing(req kmsg.Request, o outcome) bool {
	switch req := req.(type) {
	case *kmsg.InitProducerIDRequest:
		return slices.Contains(errorCodes(o), kerr.ConcurrentTransactions.Code) || slices.Contains(errorCodes(o), kerr.CoordinatorLoadInProgress.Code)
	case *kmsg.MetadataRequest:
		return changesTopics(req) && slices.Contains(errorCodes(o), kerr.UnknownTopicOrPartition.Code)
	}
	return false
}
