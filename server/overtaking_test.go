package server_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/wire"
)

func TestFirstBatchIsNotOvertakenWhenTheTopicAppearsBetweenTwo(t *testing.T) {
	t.Parallel()
	s := start(t, options(t, 1, nil))
	conn := direct(t, s.Addrs()[0])
	send := func(sequence int32, wantErr error, wantOffset int64) {
		t.Helper()
		var batch wire.BatchBuilder
		batch.SetProducer(7, 0, sequence, false)
		batch.Add(time.Now().UnixMilli(), nil, []byte("v"))
		req := &kmsg.ProduceRequest{Version: 11, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "late", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build()}}},
		}}
		got := must.Get(conn.Call(bounded(t), req))(t).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		if got.ErrorCode != wire.ErrorCode(wantErr) || got.BaseOffset != wantOffset {
			t.Fatalf("sequence %d: error %d at offset %d, want %v at %d", sequence, got.ErrorCode, got.BaseOffset, wantErr, wantOffset)
		}
	}

	send(0, kerr.UnknownTopicOrPartition, -1)
	must.Get(admin(t, s).CreateTopic(bounded(t), 1, 1, nil, "late"))(t)
	send(1, kerr.OutOfOrderSequenceNumber, -1)
	send(0, nil, 0)
	send(1, nil, 1)
}
