package txn

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
	"github.com/klamm-broker/klamm/wire"
)

const (
	self       = 1
	timeout    = time.Minute
	expiration = 24 * time.Hour
)

var (
	transactionsID = [16]byte{1}
	ordersID       = [16]byte{2}
)

// rig is the coordinator of broker 1, which has all ids in one partition. Partition
// i of the topic "orders" starts on broker i+1.
type rig struct {
	*Coordinator
	t     *testing.T
	log   shardtest.Log
	image *metadata.Image
	epoch int32
	ids   atomic.Int64

	guard    sync.Mutex
	markers  []mark
	requests int
	refusals map[int32]*kerr.Error // by broker
	delay    time.Duration         // of each request of markers
}

// mark is a marker that a broker has written.
type mark struct {
	Broker, Partition int32
	Producer          Producer
	Commit            bool
	CoordinatorEpoch  int32
}

// failOnError turns the log line of a recovered panic into a failed test.
type failOnError struct{ t *testing.T }

func (f failOnError) Write(line []byte) (int, error) {
	f.t.Errorf("%s", line)
	return len(line), nil
}

func run(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, image: metadata.Empty(), refusals: map[int32]*kerr.Error{}}
		r.Coordinator = New(Options{
			NodeID: self, InterBrokerListener: "PEER", Dial: r.dial,
			Open:          func(metadata.PartitionID, int32) (shard.Log, error) { return &r.log, nil },
			NewProducerID: func(context.Context) (int64, error) { return r.ids.Add(1), nil },
			WriteMarkers: func(_ context.Context, req *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
				return r.writeMarkers(self, req)
			},
			Logger: slog.New(slog.NewTextHandler(failOnError{t}, &slog.HandlerOptions{Level: slog.LevelError})),
		})
		defer r.Close()
		records := []metadata.Record{
			metadata.FeatureRecord{Name: metadata.TransactionVersion, Level: 2},
			metadata.TopicRecord{Name: metadata.TransactionsTopic, ID: transactionsID}, led(transactionsID, 0, self, 0),
			metadata.TopicRecord{Name: "orders", ID: ordersID},
		}
		for id := int32(1); id <= 3; id++ {
			records = append(records, registered(id, false), led(ordersID, id-1, id, 0))
		}
		r.apply(records...)
		test(t, r)
	})
}

func registered(id int32, fenced bool) metadata.Record {
	return metadata.BrokerRecord{Broker: metadata.Broker{ID: id, Fenced: fenced, Endpoints: []metadata.Endpoint{{Listener: "PEER", Host: "broker", Port: id}}}}
}

func led(topic [16]byte, index, leader, epoch int32) metadata.Record {
	return metadata.PartitionRecord{ID: metadata.PartitionID{TopicID: topic, Index: index}, Partition: metadata.Partition{Leader: leader, LeaderEpoch: epoch}}
}

func (r *rig) apply(records ...metadata.Record) {
	r.t.Helper()
	synctest.Wait()
	im, err := r.image.Apply(r.image.Index()+1, records)
	if err != nil {
		r.t.Fatal(err)
	}
	r.image = im
	r.Apply(im, &config.Broker{TransactionMaxTimeout: time.Hour, TransactionalIDExpiration: expiration})
	synctest.Wait()
}

// failOver has the partition loaded again, in a new epoch.
func (r *rig) failOver() {
	r.epoch++
	r.apply(led(transactionsID, 0, self, r.epoch))
}

// plant stores a state as an earlier coordinator might have, and loads it.
func (r *rig) plant(id string, s state) {
	var b wire.BatchBuilder
	b.Add(0, encodeKey(id), s.encode(2))
	if err := r.log.Append(b.Build()); err != nil {
		r.t.Fatal(err)
	}
	r.failOver()
}

// dial reaches a broker that answers WriteTxnMarkers alone.
func (r *rig) dial(_ context.Context, addr string) (net.Conn, error) {
	var broker int32
	if _, err := fmt.Sscanf(addr, "broker:%d", &broker); err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		for r.serve(broker, far) == nil {
		}
	}()
	return near, nil
}

func (r *rig) serve(broker int32, conn net.Conn) error {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return err
	}
	header, rest, err := wire.ParseRequestHeader(frame)
	if err != nil || header.Key != kmsg.WriteTxnMarkers.Int16() {
		return io.EOF
	}
	var req kmsg.WriteTxnMarkersRequest
	if err := wire.DecodeRequest(header, rest, &req); err != nil {
		return err
	}
	noTags := append(kbin.AppendInt32(nil, header.CorrelationID), 0)
	_, err = conn.Write(kbin.AppendBytes(nil, r.writeMarkers(broker, &req).AppendTo(noTags)))
	return err
}

func (r *rig) writeMarkers(broker int32, req *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	r.guard.Lock()
	delay := r.delay
	r.guard.Unlock()
	time.Sleep(delay)
	r.guard.Lock()
	defer r.guard.Unlock()
	r.requests++
	resp := &kmsg.WriteTxnMarkersResponse{Version: req.Version}
	for _, m := range req.Markers {
		topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: m.Topics[0].Topic}
		for _, index := range m.Topics[0].Partitions {
			answer := kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index}
			if refusal := r.refusals[broker]; refusal != nil {
				answer.ErrorCode = refusal.Code
			} else {
				r.markers = append(r.markers, mark{broker, index, Producer{m.ProducerID, m.ProducerEpoch}, m.Committed, m.CoordinatorEpoch})
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Markers = append(resp.Markers, kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID, Topics: []kmsg.WriteTxnMarkersResponseMarkerTopic{topic}})
	}
	return resp
}

func (r *rig) refuse(broker int32, with *kerr.Error) {
	r.guard.Lock()
	defer r.guard.Unlock()
	r.refusals[broker] = with
}

func (r *rig) slowDown(delay time.Duration) {
	r.guard.Lock()
	defer r.guard.Unlock()
	r.delay = delay
}

// takeMarkers returns those written since it was last called, by partition.
func (r *rig) takeMarkers() []mark {
	synctest.Wait()
	r.guard.Lock()
	defer r.guard.Unlock()
	markers := r.markers
	r.markers = nil
	slices.SortStableFunc(markers, func(a, b mark) int { return int(a.Partition - b.Partition) })
	return markers
}

func (r *rig) tryInit(id string, claimed Producer) (Producer, error) {
	resp := r.InitProducerID(r.t.Context(), &kmsg.InitProducerIDRequest{
		Version: 4, TransactionalID: &id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: claimed.ID, ProducerEpoch: claimed.Epoch,
	})
	return Producer{resp.ProducerID, resp.ProducerEpoch}, kerr.ErrorForCode(resp.ErrorCode)
}

func (r *rig) init(id string) Producer {
	r.t.Helper()
	p, err := r.tryInit(id, Producer{noProducer, noEpoch})
	wantError(r.t, err, nil)
	return p
}

func (r *rig) add(id string, p Producer, indexes ...int32) error {
	e := Enlistment{TransactionalID: id, Producer: p}
	for _, index := range indexes {
		e.Partitions = append(e.Partitions, Partition{"orders", index})
	}
	return r.Enlist(r.t.Context(), e)[0]
}

// open starts a new producer, and a transaction on those partitions.
func (r *rig) open(id string, indexes ...int32) Producer {
	r.t.Helper()
	p := r.init(id)
	wantError(r.t, r.add(id, p, indexes...), nil)
	return p
}

func (r *rig) tryEnd(version int16, id string, p Producer, commit bool) (Producer, error) {
	resp := r.EndTxn(r.t.Context(), &kmsg.EndTxnRequest{Version: version, TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit})
	return Producer{resp.ProducerID, resp.ProducerEpoch}, kerr.ErrorForCode(resp.ErrorCode)
}

func (r *rig) end(id string, p Producer, commit bool) Producer {
	r.t.Helper()
	next, err := r.tryEnd(5, id, p, commit)
	wantError(r.t, err, nil)
	return next
}

func (r *rig) wantStatus(id string, want kmsg.TransactionState) {
	r.t.Helper()
	synctest.Wait()
	s, err := r.lookUp(r.t.Context(), id)
	wantError(r.t, err, nil)
	wantEqual(r.t, s.status.String(), want.String())
}

// pass lets time go by, and the work that it causes finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// begin starts a call, and checks that it waits.
func begin(t *testing.T, call func() error) <-chan error {
	t.Helper()
	answer := make(chan error, 1)
	go func() { answer <- call() }()
	if synctest.Wait(); len(answer) > 0 {
		t.Fatalf("answered early: %v", <-answer)
	}
	return answer
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if wire.ErrorCode(got) != wire.ErrorCode(want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}
