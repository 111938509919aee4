package faults

import (
	"cmp"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
	"github.com/klamm-broker/klamm/compat-tests/faults/network"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
	"github.com/klamm-broker/klamm/internal/must"
)

var (
	duration = flag.Duration("faults.duration", time.Minute, "how long, at least, a run of mixed faults injects them")
	seedFlag = flag.Uint64("faults.seed", 0, "the seed of a run of mixed faults; 0 picks one")
)

// startRun returns a run whose files are kept if the test fails.
func startRun(t *testing.T, seed uint64, v variant) *run {
	t.Helper()
	r, err := start(t.Context(), seed, v)
	if r != nil {
		t.Cleanup(func() {
			if err := r.close(); err != nil {
				t.Error(err)
			}
			if t.Failed() {
				t.Logf("the timeline, and each node's output and data, are kept in %s", r.dir)
			} else if err := os.RemoveAll(r.dir); err != nil {
				t.Error(err)
			}
		})
	}
	must.OK(t, err)
	return r
}

func TestMixedFaults(t *testing.T) { mixFaults(t, variant{}) }

func TestSecureClusterUnderMixedFaults(t *testing.T) {
	mixFaults(t, variant{authority: pki.NewAuthority(t, "authority")})
}

func mixFaults(t *testing.T, v variant) {
	seed := cmp.Or(*seedFlag, 1+rand.Uint64N(1e9))
	t.Logf("-faults.seed=%d -faults.duration=%v", seed, *duration)
	r := startRun(t, seed, v)
	err := r.mix(t.Context(), *duration)
	if err == nil {
		err = r.finish(t.Context())
	}
	if err != nil {
		t.Error(err)
	}
	for _, v := range r.history.Violations() {
		t.Error(v)
	}
	counts, err := r.history.Counts(*duration)
	t.Logf("faults:\n%s", strings.Join(r.nemesis.Counts(), "\n"))
	t.Logf("operations:\n%s\n%d batches compared on three disks", strings.Join(counts, "\n"), r.compared)
	must.OK(t, err)
}

// askLeaderOnly turns a produce's acks=all into acks=1. To the client, the
// cluster then looks like one that acknowledges before it replicates.
func askLeaderOnly(frame []byte) []byte {
	r := kbin.Reader{Src: frame[4:]}
	key, version := r.Int16(), r.Int16()
	if key != kmsg.Produce.Int16() {
		return frame
	}
	r.Int32()          // correlation id
	r.NullableString() // client id
	if req := (kmsg.ProduceRequest{Version: version}); req.IsFlexible() {
		kmsg.SkipTags(&r)
		r.CompactNullableString() // transactional id
	} else {
		r.NullableString()
	}
	binary.BigEndian.PutUint16(r.Src, 1)
	return frame
}

// loseLeader cuts a node off from its followers while clients write to it, and kills it once the
// others lead. Its session is long, so that the clients get to write even on a busy machine.
func loseLeader(t *testing.T, rewrite func([]byte) []byte) []history.Violation {
	r := startRun(t, 1, variant{rewrite: rewrite, settings: map[string]string{"broker.session.timeout.ms": "9000"}})
	nodes, err := r.env.Direct()
	must.OK(t, err)
	leader := r.cluster.Node(1)
	heal := r.network.Hold(network.Between(leader.ID, 2, 3))
	expect.Eventually(t, stepTimeout, func(ctx context.Context) error {
		resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, nodes[2])
		if err == nil && slices.ContainsFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == leader.ID }) {
			return fmt.Errorf("%s is not fenced", leader)
		}
		return err
	})
	must.OK(t, leader.Kill())
	heal()
	must.OK(t, leader.Start(t.Context()))
	must.OK(t, r.finish(t.Context()))
	return r.history.Violations()
}

func TestAcknowledgementBeforeReplicationIsCaught(t *testing.T) {
	violations := loseLeader(t, askLeaderOnly)
	i := slices.IndexFunc(violations, func(v history.Violation) bool {
		return v.Rule == history.Durable && strings.Contains(v.Detail, "was acknowledged")
	})
	if i < 0 {
		t.Fatalf("no lost record was reported, only %v", violations)
	}
	t.Log("as it should be:", violations[i])
}

func TestAcknowledgementAfterReplicationSurvivesTheSameFault(t *testing.T) {
	for _, v := range loseLeader(t, nil) {
		t.Error(v)
	}
}
