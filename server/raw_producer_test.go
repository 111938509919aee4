package server_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server"
	"github.com/klamm-broker/klamm/wire"
)

// rawProducer sends exactly the requests that a test names, to a lone broker.
type rawProducer struct {
	t    *testing.T
	conn *peer.Client
	id   int64
}

func (p *rawProducer) connect(s *server.Server) { p.conn = direct(p.t, s.Addrs()[0]) }

func (p *rawProducer) call(req kmsg.Request) kmsg.Response {
	return must.Get(p.conn.Call(bounded(p.t), req))(p.t)
}

func (p *rawProducer) init(timeout time.Duration) {
	p.call(&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorType: 1, CoordinatorKey: "t"})
	resp := p.call(&kmsg.InitProducerIDRequest{TransactionalID: new("t"), TransactionTimeoutMillis: int32(timeout.Milliseconds())}).(*kmsg.InitProducerIDResponse)
	must.OK(p.t, kerr.ErrorForCode(resp.ErrorCode))
	p.id = resp.ProducerID
}

func (p *rawProducer) addPartition() {
	p.t.Helper()
	resp := p.call(&kmsg.AddPartitionsToTxnRequest{
		TransactionalID: "t", ProducerID: p.id, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "orders", Partitions: []int32{0}}},
	})
	must.OK(p.t, kerr.ErrorForCode(resp.(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions[0].ErrorCode))
}

func (p *rawProducer) write(version, epoch int16, sequence int32, wantErr error, wantOffset int64) {
	p.t.Helper()
	var batch wire.BatchBuilder
	batch.SetProducer(p.id, epoch, sequence, true)
	batch.Add(time.Now().UnixMilli(), nil, []byte("v"))
	got := p.call(&kmsg.ProduceRequest{Version: version, TransactionID: new("t"), Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build()}}},
	}}).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	if got.ErrorCode != wire.ErrorCode(wantErr) || got.BaseOffset != wantOffset {
		p.t.Fatalf("epoch %d, sequence %d: error %d at offset %d, want %v at %d", epoch, sequence, got.ErrorCode, got.BaseOffset, wantErr, wantOffset)
	}
}

func (p *rawProducer) commitOffset(epoch int16, offset int64) {
	p.t.Helper()
	resp := p.call(&kmsg.TxnOffsetCommitRequest{
		Version: 5, TransactionalID: "t", Group: "g", Generation: -1, ProducerID: p.id, ProducerEpoch: epoch,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	})
	must.OK(p.t, kerr.ErrorForCode(resp.(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode))
}

// end asks again while the coordinator says that markers are still on their way.
func (p *rawProducer) end(epoch int16, commit bool) {
	p.t.Helper()
	var code int16
	await(p.t, "the markers", func() bool {
		code = p.call(&kmsg.EndTxnRequest{Version: 5, TransactionalID: "t", ProducerID: p.id, ProducerEpoch: epoch, Commit: commit}).(*kmsg.EndTxnResponse).ErrorCode
		return code != kerr.ConcurrentTransactions.Code
	})
	must.OK(p.t, kerr.ErrorForCode(code))
}

// complete ends a transaction, and repeats that, since a repeat waits for the markers.
func (p *rawProducer) complete(epoch int16, commit bool) {
	p.t.Helper()
	p.end(epoch, commit)
	p.end(epoch, commit)
}

func (p *rawProducer) wantOffset(stable bool, want int64, wantErr error) {
	p.t.Helper()
	got := p.call(&kmsg.OffsetFetchRequest{Version: 7, Group: "g", RequireStable: stable, Topics: []kmsg.OffsetFetchRequestTopic{
		{Topic: "orders", Partitions: []int32{0}},
	}}).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0]
	if got.Offset != want || got.ErrorCode != wire.ErrorCode(wantErr) {
		p.t.Fatalf("the group is at offset %d with error %d, want %d with %v", got.Offset, got.ErrorCode, want, wantErr)
	}
}
