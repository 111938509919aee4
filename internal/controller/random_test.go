package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// A history applies random events to one partition. It also follows which
// replicas hold every committed record, assuming that the leader commits more
// whenever it may.
type history struct {
	*cluster
	random   *rand.Rand
	complete []int32
	checked  *metadata.Partition
}

func TestInvariantsHoldUnderRandomEvents(t *testing.T) {
	for seed := range uint64(120) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := history{cluster: replicated(t, minISR2), random: rand.New(rand.NewPCG(seed, 0)), complete: []int32{1, 2, 3}}
			h.checked = h.partition()
			for range 200 {
				h.step()
				h.check()
			}
		})
	}
}

func (h *history) check() {
	p := h.partition()
	h.checkShape(p)
	h.checkEpochs(h.checked, p)
	h.checkCompleteness(h.checked, p)
	h.checked = p
}

func (h *history) some(ids []int32) []int32 {
	chosen := filter(ids, func(int32) bool { return h.random.IntN(4) > 0 })
	h.random.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
	return chosen
}

func (h *history) step() {
	id := 1 + h.random.Int32N(4)
	if h.Image.Broker(id) == nil {
		h.start(id)
		return
	}
	registered := each(h.Image.Brokers(), func(b *metadata.Broker) int32 { return b.ID })
	switch p := h.partition(); h.random.IntN(20) {
	case 0:
		h.kill(id)
	case 1: // some crash, and one of them loses records
		for _, crashed := range with(h.some(registered), id) {
			if crashed == id {
				h.complete = without(h.complete, id)
			}
			h.start(crashed)
			h.check()
		}
	case 2:
		h.askToLeave(id)
	case 3, 4:
		h.startAfterCleanStop(id)
	case 5:
		h.complete = without(h.complete, id)
		h.lose(id)
	case 6:
		h.pass(3*time.Second, h.some(registered)...)
	case 7:
		h.do(move(subject, h.some(registered)...))
	case 8:
		h.do(move(subject))
	case 9:
		h.succeed(edit(ofTopic, subject, opSet, fmt.Sprint("min.insync.replicas=", 1+h.random.IntN(3))))
	case 10:
		h.do(election(preferredElection, subject, 0))
	case 11:
		h.failOver()
	case 12, 13, 14:
		h.succeed(h.heartbeat(id))
		h.reportEnd(id, 0, int64(len(within(h.complete, []int32{id}))))
	default:
		if p.Leader != metadata.NoLeader {
			isr := with(h.some(within(p.Replicas, registered)), p.Leader)
			if codes(h.do(h.proposal(isr...)))[0] != kerr.IneligibleReplica.Code {
				h.complete = with(h.complete, isr...)
			}
		}
	}
}

func (h *history) lose(id int32) {
	switch h.random.IntN(4) {
	case 0:
		h.failDisk(id)
	case 1:
		h.kill(id)
		h.startOnNewDisks(id)
	case 2:
		h.restartMissing(id, true, h.missingLog(0))
	default:
		h.succeed(&kmsg.UnregisterBrokerRequest{BrokerID: id})
	}
}

func (h *history) require(holds bool, rule string) {
	h.t.Helper()
	if !holds {
		h.t.Fatalf("%s: replicas %v, %s; complete %v", rule, h.partition().Replicas, describe(h.partition()), h.complete)
	}
}

func (h *history) minISR() int {
	return min(h.Settings.Topic(h.Image.Topic(subject).Configs).MinInsyncReplicas, len(h.partition().Replicas))
}

func (h *history) checkShape(p *metadata.Partition) {
	listed := slices.Concat(p.ISR, p.ELR, p.LastKnownELR)
	h.require(len(p.Replicas) > 0 && !hasRepeats(p.Replicas), "replicas are a set")
	h.require(!hasRepeats(listed), "the ISR, ELR and last known ELR are disjoint")
	h.require(containsAll(p.Replicas, slices.Concat(listed, p.Adding, p.Removing, p.Offline)), "lists hold only replicas")
	h.require(len(within(p.Offline, with(p.ISR, p.ELR...))) == 0, "an offline replica is not electable")
	h.require(len(p.ISR) < h.minISR() || len(listed) == len(p.ISR), "eligibility ends at the minimum ISR")
	for _, id := range p.ISR {
		h.require(h.Image.Broker(id) != nil && !h.Image.Broker(id).Fenced, "no ISR member is fenced")
	}
	if p.Leader == metadata.NoLeader {
		h.require(len(p.ISR) == 0 && len(activeOf(h.Image, p.ELR)) == 0, "a possible leader is elected")
	} else {
		h.require(slices.Contains(p.ISR, p.Leader), "the leader is in the ISR")
	}
}

func (h *history) checkEpochs(before, p *metadata.Partition) {
	h.require(p == before || p.PartitionEpoch > before.PartitionEpoch, "a change raises the partition epoch")
	h.require(p.LeaderEpoch >= before.LeaderEpoch, "the leader epoch never falls")
	h.require(p.Leader == before.Leader || p.LeaderEpoch > before.LeaderEpoch, "a new leader raises the leader epoch")
}

func (h *history) checkCompleteness(before, p *metadata.Partition) {
	if p.Leader != metadata.NoLeader && !slices.Contains(h.complete, p.Leader) {
		// Records are lost, which is allowed only if no candidate kept them.
		candidates := within(slices.Concat(before.ISR, before.ELR, before.LastKnownELR), p.Replicas)
		h.require(len(within(candidates, h.complete)) == 0, "a complete candidate is not passed over")
		h.complete = p.ISR
	}
	h.require(containsAll(h.complete, with(p.ISR, p.ELR...)), "the ISR and ELR are complete")
	if len(p.ISR) >= h.minISR() {
		h.complete = p.ISR
	}
	h.complete = within(h.complete, p.Replicas)
}
