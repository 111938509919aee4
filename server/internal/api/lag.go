package api

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// Lag is how many records a group has yet to commit in the partitions of a topic
// for which it has offsets. It is -1 if that is not known for all of them.
type Lag struct {
	Group, Topic string
	Records      int64
}

// Lags takes groups from this broker's ListGroups, and returns the lags of those that have
// offsets. With an error, the lags that it returns still hold.
func (b *Broker) Lags(ctx context.Context, groups []kmsg.ListGroupsResponseGroup) (lags []Lag, err error) {
	req := &kmsg.OffsetFetchRequest{Version: 8}
	var shareGroups []string
	for _, g := range groups {
		if g.GroupType == "share" {
			shareGroups = append(shareGroups, g.Group)
		} else {
			req.Groups = append(req.Groups, kmsg.OffsetFetchRequestGroup{Group: g.Group})
		}
	}
	// Side by side, so that a leader that does not answer uses up the time of neither.
	var shareLags []Lag
	var sharing sync.WaitGroup
	var shareErr error
	sharing.Go(func() { shareLags, shareErr = b.shareLags(ctx, shareGroups) })
	lags, err = b.committedLags(ctx, b.Groups.OffsetFetch(ctx, req).Groups)
	if sharing.Wait(); err == nil {
		err = shareErr
	}
	return append(lags, shareLags...), err
}

// committedLags asks for the ends after the commits were read, so no commit lies beyond them.
func (b *Broker) committedLags(ctx context.Context, groups []kmsg.OffsetFetchResponseGroup) (lags []Lag, err error) {
	wanted := map[peer.PartitionID]bool{}
	for _, g := range groups {
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				wanted[peer.PartitionID{TopicID: t.TopicID, Index: p.Partition}] = true
			}
		}
	}
	ends := b.gatherEnds(ctx, slices.Collect(maps.Keys(wanted)))
	for _, g := range groups {
		if g.ErrorCode != 0 {
			err = kerr.ErrorForCode(g.ErrorCode)
		}
		for _, t := range g.Topics {
			lag := Lag{Group: g.Group, Topic: t.Topic}
			for _, p := range t.Partitions {
				end, known := ends[peer.PartitionID{TopicID: t.TopicID, Index: p.Partition}]
				if !known {
					lag.Records = -1
					break
				}
				if p.Offset >= 0 {
					lag.Records += max(0, end-p.Offset)
				}
			}
			lags = append(lags, lag)
		}
	}
	return lags, err
}

func (b *Broker) shareLags(ctx context.Context, groups []string) (lags []Lag, err error) {
	for _, group := range groups {
		topics, failure := b.describeShareOffsets(ctx, group, nil)
		if failure != nil {
			err = failure
		}
		for _, t := range topics {
			lag := Lag{Group: group, Topic: t.Topic}
			for _, p := range t.Partitions {
				if p.ErrorCode != 0 {
					lag.Records = -1
					break
				}
				lag.Records += max(0, p.Lag)
			}
			lags = append(lags, lag)
		}
	}
	return lags, err
}

// gatherEnds asks each leader once, and leaves out what it does not learn.
func (b *Broker) gatherEnds(ctx context.Context, ids []peer.PartitionID) map[peer.PartitionID]int64 {
	image := b.Views.View().Image
	byLeader := map[int32][]peer.PartitionID{}
	for _, id := range ids {
		if _, p := image.Partition(metadata.PartitionID(id)); p != nil {
			byLeader[p.Leader] = append(byLeader[p.Leader], id)
		}
	}
	ends := make(map[peer.PartitionID]int64, len(ids))
	var mu sync.Mutex
	var asking sync.WaitGroup
	for leader, ids := range byLeader {
		asking.Go(func() {
			offsets := b.askEnds(ctx, image, leader, &peer.LogEndsRequest{Partitions: ids})
			mu.Lock()
			defer mu.Unlock()
			for i := range min(len(ids), len(offsets)) {
				if offsets[i] >= 0 {
					ends[ids[i]] = offsets[i]
				}
			}
		})
	}
	asking.Wait()
	return ends
}

func (b *Broker) askEnds(ctx context.Context, image *metadata.Image, leader int32, req *peer.LogEndsRequest) []int64 {
	if leader == b.Node.ID {
		return b.logEnds(ctx, nil, req).Offsets
	}
	addr := image.LiveAddr(leader, b.Node.InterBrokerListener)
	if addr == "" {
		return nil
	}
	client := peer.NewClient(addr, b.Dial, "klamm-lag")
	defer client.Close()
	resp, err := client.Call(ctx, req)
	if err != nil {
		return nil
	}
	return resp.(*peer.LogEndsResponse).Offsets
}

func (b *Broker) logEnds(_ context.Context, _ *session.Request, req *peer.LogEndsRequest) *peer.LogEndsResponse {
	latest := replication.OffsetQuery{Timestamp: -1, CurrentLeaderEpoch: -1, ReplicaID: -1}
	resp := &peer.LogEndsResponse{Offsets: make([]int64, len(req.Partitions))}
	for i, id := range req.Partitions {
		resp.Offsets[i] = -1
		if p, err := b.Replicas.Partition(metadata.PartitionID(id)); err == nil && p.Loaded() {
			found, _ := p.ListOffset(latest) // An error comes with -1.
			resp.Offsets[i] = found.Offset
		}
	}
	return resp
}
