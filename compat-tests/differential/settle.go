package differential

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// shareLoadWait is how long the first fetch from a share partition may wait for its state.
const shareLoadWait = 250

// prepare lets a request wait where Kafka loads something for it that nothing else shows.
// It returns the share partitions that the request would be the first to read.
func (s *side) prepare(req kmsg.Request) (loads []string) {
	fetch, session := shareRead(req)
	if fetch == nil {
		return nil
	}
	name := func(topic [16]byte, index int32) string { return fmt.Sprint(*fetch.GroupID, topic, index) }
	if fetch.ShareSessionEpoch > 0 {
		loads = slices.Clone(s.unread[session])
	}
	for _, t := range fetch.Topics {
		for _, p := range t.Partitions {
			loads = append(loads, name(t.TopicID, p.Partition))
		}
	}
	settled := slices.Clone(s.loaded)
	for _, t := range fetch.ForgottenTopicsData {
		for _, index := range t.Partitions {
			if fetch.ShareSessionEpoch > 0 {
				settled = append(settled, name(t.TopicID, index))
			}
		}
	}
	if loads = slices.DeleteFunc(loads, func(name string) bool { return slices.Contains(settled, name) }); len(loads) > 0 {
		fetch.MaxWaitMillis = shareLoadWait
	}
	return loads
}

// noteLoads follows a request that has succeeded. A fetch of no records or no bytes loads nothing
// on Kafka, but its session keeps the partitions.
func (s *side) noteLoads(req kmsg.Request, loads []string) {
	switch fetch, session := shareRead(req); {
	case fetch == nil:
	case fetch.MaxRecords > 0 && fetch.MaxBytes != 0:
		s.loaded = append(s.loaded, loads...)
		delete(s.unread, session)
	default:
		s.unread[session] = loads
	}
}

// shareRead returns a ShareFetch that may read records, and a name for its session.
func shareRead(req kmsg.Request) (*kmsg.ShareFetchRequest, string) {
	fetch, ok := req.(*kmsg.ShareFetchRequest)
	if !ok || fetch.GroupID == nil || fetch.MemberID == nil || fetch.IsRenewAck || fetch.ShareSessionEpoch < 0 {
		return nil, ""
	}
	return fetch, *fetch.GroupID + " " + *fetch.MemberID
}

func changesTopics(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest, *kmsg.DeleteTopicsRequest, *kmsg.CreatePartitionsRequest:
		return true
	case *kmsg.MetadataRequest:
		return req.Version < 4 || req.AllowAutoTopicCreation
	}
	return false
}

// settle waits for the work that a broker may do after it has answered.
func (s *side) settle(req kmsg.Request, o outcome) {
	switch kmsg.Key(req.Key()) {
	case kmsg.EndTxn:
		s.awaitMarkers(&req.(*kmsg.EndTxnRequest).TransactionalID)
	case kmsg.InitProducerID:
		s.awaitMarkers(req.(*kmsg.InitProducerIDRequest).TransactionalID)
	case kmsg.ShareFetch, kmsg.ShareAcknowledge:
		if closesShareSession(req) {
			s.awaitShareWrites()
		}
	case kmsg.OffsetCommit, kmsg.TxnOffsetCommit:
		if slices.Contains(errorCodes(o), kerr.OffsetMetadataTooLarge.Code) {
			s.revealGroups()
		}
	case kmsg.LeaveGroup:
		s.awaitDesertedGroups()
	case kmsg.WriteTxnMarkers:
		s.meddled = true
	case kmsg.Metadata:
		if changesTopics(req) && !succeeded(o) {
			s.awaitMetadata()
		}
	case kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
		kmsg.AlterPartitionAssignments, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterClientQuotas,
		kmsg.AlterUserSCRAMCredentials, kmsg.CreateDelegationToken, kmsg.RenewDelegationToken, kmsg.ExpireDelegationToken:
		if slices.Contains(errorCodes(o), 0) {
			s.awaitMetadata()
		}
	}
}

// awaitMetadata changes a setting of a spare group, and waits to see it, twice. A broker shows a
// batch of changes before it has acted on it, but acts on it before it shows the next.
func (s *side) awaitMetadata() {
	for range 2 {
		s.fences++
		value := fmt.Sprint(45_000 + s.fences)
		alter := &kmsg.IncrementalAlterConfigsRequest{}
		r := add(&alter.Resources)
		r.ResourceType, r.ResourceName = kmsg.ConfigResourceTypeGroupConfig, s.fenceGroup()
		c := add(&r.Configs)
		c.Name, c.Value = fenceSetting, &value
		probe[kmsg.Response](s, alter)

		describe := &kmsg.DescribeConfigsRequest{Version: 1}
		d := add(&describe.Resources)
		d.ResourceType, d.ResourceName, d.ConfigNames = r.ResourceType, r.ResourceName, []string{fenceSetting}
		s.until("a change of metadata", func() bool {
			return strings.Contains(show(probe[kmsg.Response](s, describe)), value)
		})
	}
}

// awaitShareWrites waits for a closed session's records, which Kafka holds back until their release is
// saved. Its reads of share state queue up with the writes, but a write may first wait for another.
func (s *side) awaitShareWrites() {
	req := &kmsg.DescribeShareGroupOffsetsRequest{}
	g := add(&req.Groups)
	g.GroupID = s.fenceGroup()
	t := add(&g.Topics)
	t.Topic, t.Partitions = "__share_group_state", []int32{0}
	for range 3 {
		probe[kmsg.Response](s, req)
	}
}

// revealGroups commits an offset for a spare group. A commit that stores nothing still makes its
// group, which Kafka shows only after the coordinator's next write, be that for another sequence.
func (s *side) revealGroups() {
	req := &kmsg.OffsetCommitRequest{Version: 5, Group: s.fenceGroup(), Generation: -1}
	t := add(&req.Topics)
	t.Topic = "__consumer_offsets"
	add(&t.Partitions)
	probe[kmsg.Response](s, req)
}

const fenceSetting = "consumer.session.timeout.ms"

// fenceGroup is named as if of another sequence, which keeps it out of the answers.
func (s *side) fenceGroup() string { return "seq00000-" + strings.TrimPrefix(s.prefix, "seq") }

// awaitMarkers waits for the usual transactions, and for the one that a request has named.
func (s *side) awaitMarkers(named *string) {
	req := &kmsg.DescribeTransactionsRequest{TransactionalIDs: slices.Clone(transactionalIDs)}
	if named != nil && !slices.Contains(transactionalIDs, *named) {
		req.TransactionalIDs = append(req.TransactionalIDs, *named)
	}
	began, limit := time.Now(), patience/2
	if s.meddled {
		limit = followsWithin // A generated marker may have fenced the coordinator's. The answers will show what became of it.
	}
	s.until("a transaction's markers", func() bool {
		late := time.Since(began) > limit // before the look, as a stall may follow it
		pending := slices.ContainsFunc(probe[*kmsg.DescribeTransactionsResponse](s, req).TransactionStates,
			func(t kmsg.DescribeTransactionsResponseTransactionState) bool {
				return strings.HasPrefix(t.State, "Prepare")
			})
		s.stuck = pending && late
		return !pending || late
	})
}

// awaitDesertedGroups waits for the rebalance of a group that has only pending ids left. Its timer
// is set to no time at all, unless the rebalance began before the last member left.
func (s *side) awaitDesertedGroups() {
	began := time.Now()
	s.until("a rebalance without members", func() bool {
		groups := probe[*kmsg.DescribeGroupsResponse](s, &kmsg.DescribeGroupsRequest{Version: 5, Groups: groupNames}).Groups
		return time.Since(began) > followsWithin || !slices.ContainsFunc(groups, func(g kmsg.DescribeGroupsResponseGroup) bool {
			return g.State == "PreparingRebalance" && len(g.Members) == 0
		})
	})
}

// groups gives each group's state and members. It asks twice: Kafka, with one thread to read
// requests and one to serve them, has by then seen all that was sent on other connections.
func (s *side) groups(number int) (summary string) {
	req := &kmsg.DescribeGroupsRequest{Version: 5, Groups: groupNames}
	probe[kmsg.Response](s, req)
	resp := probe[*kmsg.DescribeGroupsResponse](s, req)
	s.canonical(outcome{fate: answered, resp: resp}, number)
	for _, g := range resp.Groups {
		summary += g.State
		for _, m := range g.Members {
			summary += " " + m.MemberID
		}
	}
	return summary
}

// topics returns the sequence's topics, and learns the ids of new ones.
func (s *side) topics(number int) []kmsg.MetadataResponseTopic {
	resp := probe[*kmsg.MetadataResponse](s, &kmsg.MetadataRequest{Version: 12})
	s.canonical(outcome{fate: answered, resp: resp}, number)
	return slices.DeleteFunc(resp.Topics, func(t kmsg.MetadataResponseTopic) bool { return !strings.HasPrefix(*t.Topic, mark) })
}

// tidy removes what would slow later sequences down, and what they could see.
func (s *side) tidy(alone bool) {
	topics := &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: longTimeout}
	for _, t := range s.topics(0) {
		topics.TopicNames = append(topics.TopicNames, *t.Topic)
	}
	groups := append([]string{s.fenceGroup()}, groupNames...)
	// Nothing waits for this answer: for a share group that has read a deleted topic, Kafka's takes long.
	if c := s.dial(probeLine); c != nil {
		c.write(s.outward(&kmsg.DeleteGroupsRequest{Groups: groups}), plainClient)
	}
	probe[kmsg.Response](s, topics)
	configs := &kmsg.AlterConfigsRequest{}
	for _, group := range groups {
		r := add(&configs.Resources)
		r.ResourceType, r.ResourceName = kmsg.ConfigResourceTypeGroupConfig, group
	}
	if alone {
		probe[kmsg.Response](s, &kmsg.DeleteGroupsRequest{Groups: []string{""}})
		for _, name := range []string{"", "1"} {
			r := add(&configs.Resources)
			r.ResourceType, r.ResourceName = kmsg.ConfigResourceTypeBroker, name
			if name == "" {
				c := add(&r.Configs)
				c.Name, c.Value = "min.insync.replicas", new("1")
			}
		}
	}
	probe[kmsg.Response](s, configs)
	if alone {
		s.awaitMetadata()
	}
}
