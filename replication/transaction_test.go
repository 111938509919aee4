package replication_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

const transactor = 7

func transactional(epoch int16, sequence int32) wire.Batch {
	var b wire.BatchBuilder
	b.SetProducer(transactor, epoch, sequence, true)
	b.Add(0, nil, []byte("v"))
	return b.Build()
}

func (tp *topic) guard(id int32, epoch int16) replication.Guard {
	g, err := tp.on(id).Guard(transactor, epoch)
	must.OK(tp.t, err)
	return g
}

func (tp *topic) abort(id int32, epoch int16) {
	_, err := tp.on(id).AppendMarker(wire.NewMarkerBatch(transactor, epoch, wire.Marker{}, 0), false)
	must.OK(tp.t, err)
}

func TestAWriteThatAMarkerOvertookCannotOpenATransaction(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		wantOvertaken := func(g replication.Guard, sequence int32) {
			t.Helper()
			tp.abort(1, 0)
			wantEqual(t, "whether the guard holds", g.Holds(), false)
			_, err := g.Append(transactional(0, sequence), true)
			wantError(t, err, replication.ErrOvertaken)
			settle()
			wantEqual(t, "the last stable offset", tp.bounds(1).LastStable, tp.bounds(1).End)
		}
		wantOvertaken(tp.guard(1, 0), 0)

		first, second := tp.guard(1, 0), tp.guard(1, 0)
		tp.produce("from another producer")
		for sequence, g := range []replication.Guard{first, second} {
			wantEqual(t, "whether the transaction was open", g.Open, false)
			_, err := g.Append(transactional(0, int32(sequence)), true)
			must.OK(t, err)
		}
		third := tp.guard(1, 0)
		wantEqual(t, "whether the transaction was open", third.Open, true)
		wantOvertaken(third, 2)

		tp.abort(1, 1)
		_, err := tp.on(1).Guard(transactor, 0)
		wantError(t, err, kerr.InvalidProducerEpoch)
	})
}

func TestAGuardEndsWithItsLeadership(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		g := tp.guard(1, 0)
		tp.elect(2)
		tp.elect(1)
		_, err := g.Append(transactional(0, 0), true)
		wantError(t, err, kerr.NotLeaderForPartition)
	})
}
