package replication_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

// network carries followers' fetches over pipes, and can hold them up.
type network struct {
	t *testing.T

	mu         sync.Mutex
	listeners  map[int32]*listener
	held       map[link]chan struct{}
	fetches    map[link][]*kmsg.FetchRequest
	noSessions bool
}

// link is one direction: requests go from a follower, and answers from a leader.
type link struct{ from, to int32 }

type listener struct {
	manager *replication.Manager
	ctx     context.Context
	close   context.CancelFunc
	serving sync.WaitGroup
}

func newNetwork(t *testing.T) *network {
	return &network{t: t, listeners: map[int32]*listener{}, held: map[link]chan struct{}{}, fetches: map[link][]*kmsg.FetchRequest{}}
}

func (n *network) listen(id int32, m *replication.Manager) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := &listener{manager: m}
	l.ctx, l.close = context.WithCancel(context.Background())
	n.listeners[id] = l
}

func (n *network) unlisten(id int32) {
	n.mu.Lock()
	l := n.listeners[id]
	delete(n.listeners, id)
	n.mu.Unlock()
	l.close()
	l.serving.Wait()
}

// hold delays everything on some links until the result is called.
func (n *network) hold(links ...link) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	gate := make(chan struct{})
	for _, l := range links {
		n.held[l] = gate
	}
	return func() {
		close(gate)
		settle()
	}
}

// freeze holds all traffic to and from some brokers.
func (c *cluster) freeze(ids ...int32) (thaw func()) {
	var links []link
	for _, id := range ids {
		for other := range c.brokers {
			links = append(links, link{id, other}, link{other, id})
		}
	}
	return c.network.hold(links...)
}

func (n *network) cross(ctx context.Context, l link) bool {
	n.mu.Lock()
	gate := n.held[l]
	n.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// takeFetches returns the requests that crossed a link since the last call.
func (n *network) takeFetches(l link) []*kmsg.FetchRequest {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer delete(n.fetches, l)
	return n.fetches[l]
}

func (n *network) dialer(from int32) peer.Dialer {
	return func(_ context.Context, addr string) (net.Conn, error) {
		var to int32
		if _, err := fmt.Sscanf(addr, "broker:%d", &to); err != nil {
			return nil, err
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		l := n.listeners[to]
		if l == nil {
			return nil, fmt.Errorf("broker %d is down", to)
		}
		client, server := net.Pipe()
		l.serving.Go(func() { n.serve(l, link{from, to}, server) })
		return client, nil
	}
}

func (n *network) serve(l *listener, in link, conn net.Conn) {
	ctx, hangUp := context.WithCancel(l.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { conn.Close() })
	frames := make(chan []byte, 1)
	go func() {
		defer close(frames)
		defer hangUp()
		for size := uint32(0); binary.Read(conn, binary.BigEndian, &size) == nil; {
			frame := make([]byte, size)
			if _, err := io.ReadFull(conn, frame); err == nil {
				frames <- frame
			}
		}
	}()
	var s fetchSession
	for frame := range frames {
		req := kmsg.NewPtrFetchRequest()
		header, rest, err := wire.ParseRequestHeader(frame)
		if err == nil {
			err = wire.DecodeRequest(header, rest, req)
		}
		if err != nil {
			n.t.Errorf("a follower's request does not decode: %v", err)
		}
		if err != nil || !n.cross(ctx, in) {
			return
		}
		n.mu.Lock()
		n.fetches[in] = append(n.fetches[in], req)
		spinning, grant := len(n.fetches[in]) > 20_000, !n.noSessions
		n.mu.Unlock()
		if spinning {
			panic("a follower fetches without pause")
		}
		// As with sendfile, the records are read only when they are sent.
		resp := wire.EncodeFetchResponse(header.CorrelationID, s.fetch(ctx, l.manager, req, grant))
		if n.cross(ctx, link{in.to, in.from}) {
			send(conn, resp)
		}
		resp.Release()
	}
}

func send(conn net.Conn, resp *wire.Response) {
	for bytes, records := range resp.Parts() {
		_, err := conn.Write(bytes)
		if err == nil && records.Length > 0 {
			_, err = io.CopyN(conn, io.NewSectionReader(records.File, records.Offset, records.Length), records.Length)
		}
		if err != nil {
			conn.Close()
			return
		}
	}
}

// fetchSession is a leader's side of an incremental fetch session.
type fetchSession struct {
	epoch   int32
	targets []replication.FetchTarget
	told    map[metadata.PartitionID][3]int64
	watched *replication.Watchlist
}

func (s *fetchSession) unwatch() {
	if s.watched != nil {
		s.watched.Close()
		s.watched = nil
	}
}

func (s *fetchSession) read(ctx context.Context, m *replication.Manager, req *kmsg.FetchRequest) ([]replication.FetchTarget, []wire.FetchPartition) {
	o := replication.FetchOptions{
		ReplicaID: req.ReplicaState.ID, ReplicaEpoch: req.ReplicaState.Epoch,
		MaxWait: time.Duration(req.MaxWaitMillis) * time.Millisecond, MinBytes: int(req.MinBytes), MaxBytes: int(req.MaxBytes),
	}
	moved := s.update(req)
	if s.watched != nil && len(req.ForgottenTopics) == 0 && s.watched.Serves(moved) {
		return s.watched.Fetch(ctx, o, moved)
	}
	s.unwatch()
	var answers []wire.FetchPartition
	answers, s.watched = m.FetchAndWatch(ctx, o, s.targets)
	return s.targets, answers
}

func (s *fetchSession) fetch(ctx context.Context, m *replication.Manager, req *kmsg.FetchRequest, grant bool) *wire.FetchResponse {
	resp := &wire.FetchResponse{Version: req.Version}
	if req.SessionEpoch == 0 {
		s.unwatch()
		*s = fetchSession{told: map[metadata.PartitionID][3]int64{}}
	} else if req.SessionEpoch != s.epoch {
		resp.ErrorCode = kerr.InvalidFetchSessionEpoch.Code
		return resp
	}
	if grant {
		resp.SessionID, s.epoch = 1, s.epoch+1
	}
	targets, answers := s.read(ctx, m, req)
	for i, a := range answers {
		id, bounds := targets[i].ID, [3]int64{a.HighWatermark, a.LogStartOffset, a.RemovableBelow}
		if told, ok := s.told[id]; !ok || told != bounds || a.ErrorCode != 0 || a.Diverging != nil || a.Records.Length > 0 {
			s.told[id] = bounds
			resp.Topics = append(resp.Topics, wire.FetchTopic{ID: id.TopicID, Partitions: []wire.FetchPartition{a}})
		}
	}
	return resp
}

func (s *fetchSession) update(req *kmsg.FetchRequest) (moved []replication.FetchTarget) {
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			target := replication.FetchTarget{
				ID: metadata.PartitionID{TopicID: topic.TopicID, Index: p.Partition}, Offset: p.FetchOffset,
				LogStartOffset: p.LogStartOffset, HighWatermark: p.HighWatermark, CleanedTo: wire.CompactionOffset(&p.UnknownTags),
				MaxBytes: p.PartitionMaxBytes, CurrentLeaderEpoch: p.CurrentLeaderEpoch, LastFetchedEpoch: p.LastFetchedEpoch,
			}
			moved = append(moved, target)
			if at := slices.IndexFunc(s.targets, func(t replication.FetchTarget) bool { return t.ID == target.ID }); at >= 0 {
				s.targets[at] = target
			} else {
				s.targets = append(s.targets, target)
			}
		}
	}
	for _, topic := range req.ForgottenTopics {
		for _, index := range topic.Partitions {
			id := metadata.PartitionID{TopicID: topic.TopicID, Index: index}
			s.targets = slices.DeleteFunc(s.targets, func(t replication.FetchTarget) bool { return t.ID == id })
			delete(s.told, id)
		}
	}
	return moved
}
