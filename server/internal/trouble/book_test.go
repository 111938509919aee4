package trouble

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func from(host byte) *session.Client {
	return &session.Client{RemoteAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, host)}}
}

func fail(b *Book, host byte, id string, err *kerr.Error, topic string) {
	b.Failed(from(host), wire.RequestHeader{ClientID: id}, err.Code, kmsg.ACLResourceTypeTopic, topic)
}

func holds(b *Book, match func(incident.Entry) bool) bool {
	return slices.ContainsFunc(b.Recent(), match)
}

func TestAFloodFromOneHostLeavesOthersTheirPlace(t *testing.T) {
	var b Book
	fail(&b, 1, "quiet", kerr.MessageTooLarge, "orders")
	for i := range 3 * maxClients {
		fail(&b, 2, fmt.Sprint(i), kerr.MessageTooLarge, "orders")
	}
	if n := len(b.Recent()); n != maxClientsPerHost+1 || !holds(&b, func(e incident.Entry) bool { return e.Client.ID == "quiet" }) {
		t.Errorf("%d entries, or the quiet client is gone", n)
	}
	for host := range byte(255) {
		fail(&b, host, "many", kerr.MessageTooLarge, "orders")
	}
	if n := len(b.Recent()); n != maxClients {
		t.Errorf("%d clients are kept", n)
	}
}

func TestAClientThatGoesRoundManyErrorsStillHasThemCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Book
		for range 3 {
			for i := range 100 {
				fail(&b, 1, "", kerr.UnknownTopicOrPartition, fmt.Sprint(i))
			}
			time.Sleep(time.Second)
		}
		if len(b.Recent()) != maxAlike || holds(&b, func(e incident.Entry) bool { return e.Count != 3 }) {
			t.Errorf("kept %+v", b.Recent())
		}
		for code := range int16(130) {
			for i := range maxAlike {
				b.Failed(from(1), wire.RequestHeader{}, code, kmsg.ACLResourceTypeTopic, fmt.Sprint(i))
			}
		}
		time.Sleep(tenure)
		fail(&b, 1, "", kerr.UnknownTopicOrPartition, "new")
		if entries := b.Recent(); len(entries) != maxEntries || entries[0].Name != "new" {
			t.Errorf("kept %d entries, the newest %+v", len(entries), entries[0])
		}
	})
}

func TestEntriesAgeAndAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Book
		for size := range 2 {
			b.Refused(from(1), fmt.Errorf("a request of %d bytes", size))
			time.Sleep(time.Minute)
		}
		if e := b.Recent(); len(e) != 1 || e[0].Count != 2 || e[0].First != 2*time.Minute || e[0].Last != time.Minute {
			t.Errorf("kept %+v", e)
		}
		time.Sleep(incident.MaxAge)
		if e := b.Recent(); len(e) > 0 || len(b.pages) > 0 {
			t.Errorf("still kept %+v", e)
		}
	})
}

func TestTextIsCut(t *testing.T) {
	var b Book
	long := strings.Repeat("€", 10_000)
	fail(&b, 1, long, kerr.InvalidTopicException, long)
	b.Refused(from(1), errors.New(long))
	if len(b.Recent()) != 2 || holds(&b, func(e incident.Entry) bool { return max(len(e.Name), len(e.Client.ID), len(e.Detail)) != maxText }) {
		t.Errorf("kept %+v", b.Recent())
	}
}

func TestAnOrdinaryErrorCostsNothing(t *testing.T) {
	var b Book
	client := from(1)
	allocations := testing.AllocsPerRun(10, func() {
		b.Failed(client, wire.RequestHeader{}, kerr.RebalanceInProgress.Code, kmsg.ACLResourceTypeGroup, "billing")
	})
	if allocations > 0 || b.pages != nil {
		t.Errorf("%v allocations, and kept %+v", allocations, b.Recent())
	}
}

func TestALoneMemberCountsOnlyIfItWasTooSlow(t *testing.T) {
	var b Book
	for _, reason := range []string{"the consumer is being closed", "consumer poll timeout has expired."} {
		b.Rebalanced(incident.Rebalance{Kind: incident.Left, Group: reason, Reason: reason, Alone: true})
	}
	if e := b.Recent(); len(e) != 1 || !strings.Contains(e[0].Detail, "poll") {
		t.Errorf("kept %+v", e)
	}
}
