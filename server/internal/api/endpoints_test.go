package api

import (
	"slices"
	"testing"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestAFencedBrokerListsItselfOnlyIfNoOtherIsLive(t *testing.T) {
	for otherFenced, want := range map[bool]int32{false: 2, true: 1} {
		endpoints := []metadata.Endpoint{{Listener: "PLAINTEXT", Host: "host", Port: 9092}}
		image := must.Get(metadata.Empty().Apply(1, []metadata.Record{
			metadata.BrokerRecord{Broker: metadata.Broker{ID: 1, Endpoints: endpoints, Fenced: true}},
			metadata.BrokerRecord{Broker: metadata.Broker{ID: 2, Endpoints: endpoints, Fenced: otherFenced}},
		}))(t)
		if got := (directory{image: image, listener: "PLAINTEXT"}).listed(1); !slices.Equal(got, []address{{id: want, host: "host", port: 9092}}) {
			t.Errorf("with the other fenced %v, the list is %+v", otherFenced, got)
		}
	}
}
