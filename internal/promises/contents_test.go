package promises

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// pendingTopic has a transaction that times out, so its end depends on the date.
const pendingTopic = "pending"

// A listing is what clients can see of a cluster, without what a restart or the date may change.
type listing struct {
	*broker
	lines []string
}

func (l *listing) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

// contents returns a sorted line for each thing that the cluster stores.
func (b *broker) contents() string {
	l := &listing{broker: b}
	l.cluster()
	l.topics()
	l.groups()
	l.security()
	slices.Sort(l.lines)
	return strings.Join(l.lines, "\n") + "\n"
}

func text(s *string) string {
	if s == nil {
		return "null"
	}
	return fmt.Sprintf("%q", *s)
}

func data(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%q", b)
}

func (l *listing) cluster() {
	cluster := whole(l.admin.BrokerMetadata(l.ctx))(l.t)
	l.add("cluster %s", cluster.Cluster)
	for _, f := range ask[*kmsg.ApiVersionsResponse](l.broker, l.client, &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"}).FinalizedFeatures {
		l.add("feature %s level=%d", f.Name, f.MaxVersionLevel)
	}
	l.configs("broker", kmsg.ConfigResourceTypeBroker, "", kmsg.ConfigSourceDynamicDefaultBrokerConfig)
	l.configs("broker", kmsg.ConfigResourceTypeBroker, "1", kmsg.ConfigSourceDynamicBrokerConfig)
}

func (l *listing) configs(what string, kind kmsg.ConfigResourceType, name string, source kmsg.ConfigSource) {
	request := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
	for _, c := range ask[*kmsg.DescribeConfigsResponse](l.broker, l.client, request).Resources[0].Configs {
		if c.Source == source {
			l.add("config of %s %q %s=%s", what, name, c.Name, text(c.Value))
		}
	}
}

func (l *listing) topics() {
	for name, topic := range whole(l.admin.ListTopicsWithInternal(l.ctx))(l.t) {
		l.add("topic %s id=%x", name, topic.ID[:])
		l.configs("topic", kmsg.ConfigResourceTypeTopic, name, kmsg.ConfigSourceDynamicTopicConfig)
		for index, p := range topic.Partitions {
			l.add("partition %s-%d replicas=%v", name, index, p.Replicas)
			if !topic.IsInternal && name != pendingTopic {
				l.partition(name, index)
			}
		}
	}
}

func (l *listing) partition(topic string, index int32) {
	name := fmt.Sprintf("%s-%d", topic, index)
	offset := func(listed kadm.ListedOffsets, err error) int64 {
		return whole(listed, err)(l.t)[topic][index].Offset
	}
	start, stable, end := offset(l.admin.ListStartOffsets(l.ctx, topic)), offset(l.admin.ListCommittedOffsets(l.ctx, topic)), offset(l.admin.ListEndOffsets(l.ctx, topic))
	l.add("partition %s start=%d stable=%d end=%d newest=%d", name, start, stable, end, offset(l.admin.ListMaxTimestampOffsets(l.ctx, topic)))

	committed := map[int64]bool{}
	for _, r := range l.read(topic, index, start, stable, kgo.ReadCommitted()) {
		committed[r.Offset] = true
	}
	epochs := map[int32]bool{}
	for _, r := range l.read(topic, index, start, end, kgo.ReadUncommitted()) {
		epochs[r.LeaderEpoch] = true
		line := fmt.Sprintf("record %s@%02d epoch=%d producer=%d/%d time=%d/%d found-at=%d codec=%d key=%s value=%s",
			name, r.Offset, r.LeaderEpoch, r.ProducerID, r.ProducerEpoch, r.Timestamp.UnixMilli(), r.Attrs.TimestampType(),
			offset(l.admin.ListOffsetsAfterMilli(l.ctx, r.Timestamp.UnixMilli(), topic)), r.Attrs.CompressionType(), data(r.Key), data(r.Value))
		for _, h := range r.Headers {
			line += fmt.Sprintf(" %s:%s", h.Key, data(h.Value))
		}
		if r.Attrs.IsControl() {
			line += " marker"
		} else if !committed[r.Offset] {
			line += " uncommitted"
		}
		l.add("%s", line)
	}
	for epoch := range epochs {
		ends := whole(l.admin.OffsetForLeaderEpoch(l.ctx, kadm.OffsetForLeaderEpochRequest{topic: {index: epoch}}))(l.t)
		l.add("partition %s epoch=%d ends=%d", name, epoch, ends[topic][index].EndOffset)
	}
	for _, p := range whole(l.admin.DescribeProducers(l.ctx, kadm.TopicsSet{topic: {index: {}}}))(l.t).SortedProducers() {
		l.add("partition %s producer=%d/%d sequence=%d time=%d coordinator=%d open-from=%d",
			name, p.ProducerID, p.ProducerEpoch, p.LastSequence, p.LastTimestamp, p.CoordinatorEpoch, p.CurrentTxnStartOffset)
	}
}

// read returns the records and markers from start on. There must be one just before end.
func (b *broker) read(topic string, index int32, start, end int64, level kgo.IsolationLevel) (records []*kgo.Record) {
	b.t.Helper()
	consumer := b.connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {index: kgo.NewOffset().At(start)}}),
		kgo.FetchIsolationLevel(level), kgo.KeepControlRecords(), kgo.DisableFetchSessions())
	defer consumer.Close()
	for next := start; next < end; {
		fetches := consumer.PollFetches(b.ctx)
		if err := fetches.Err(); err != nil {
			b.t.Fatalf("reading %s-%d at offset %d: %v", topic, index, next, err)
		}
		for r := range fetches.RecordsAll() {
			records, next = append(records, r), r.Offset+1
		}
	}
	return records
}

func (l *listing) groups() {
	for _, g := range ask[*kmsg.ListGroupsResponse](l.broker, l.client, new(kmsg.ListGroupsRequest)).Groups {
		l.add("group %s type=%s protocol=%q state=%s", g.Group, g.GroupType, g.ProtocolType, g.GroupState)
		l.configs("group", kmsg.ConfigResourceTypeGroupConfig, g.Group, kmsg.ConfigSourceGroupConfig)
		switch strings.ToLower(g.GroupType) {
		case "share":
			l.shareGroup(g.Group)
			continue
		case "consumer":
			l.consumerGroup(g.Group)
		default:
			l.classicGroup(g.Group)
		}
		for _, o := range whole(l.admin.FetchOffsets(l.ctx, g.Group))(l.t).Sorted() {
			l.add("group %s offset %s-%d=%d epoch=%d metadata=%q", g.Group, o.Topic, o.Partition, o.At, o.LeaderEpoch, o.Metadata)
		}
	}
}

func (l *listing) classicGroup(id string) {
	g := ask[*kmsg.DescribeGroupsResponse](l.broker, l.client, &kmsg.DescribeGroupsRequest{Groups: []string{id}}).Groups[0]
	for _, m := range g.Members {
		l.add("group %s member %s instance=%s client=%s%s assignor=%s metadata=%x assignment=%x",
			id, m.MemberID, text(m.InstanceID), m.ClientID, m.ClientHost, g.Protocol, m.ProtocolMetadata, m.MemberAssignment)
	}
}

func (l *listing) consumerGroup(id string) {
	g := ask[*kmsg.ConsumerGroupDescribeResponse](l.broker, l.client, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{id}}).Groups[0]
	l.add("group %s epoch=%d assigned-in=%d assignor=%s", id, g.Epoch, g.AssignmentEpoch, g.AssignorName)
	for _, m := range g.Members {
		l.add("group %s member %s epoch=%d type=%d instance=%s rack=%s client=%s%s topics=%v pattern=%s", id, m.MemberID, m.MemberEpoch,
			m.MemberType, text(m.InstanceID), text(m.RackID), m.ClientID, m.ClientHost, m.SubscribedTopics, text(m.SubscribedTopicRegex))
		for _, t := range m.Assignment.TopicPartitions {
			l.add("group %s member %s holds %s %v", id, m.MemberID, t.Topic, t.Partitions)
		}
		for _, t := range m.TargetAssignment.TopicPartitions {
			l.add("group %s member %s is to hold %s %v", id, m.MemberID, t.Topic, t.Partitions)
		}
	}
}

func (l *listing) shareGroup(id string) {
	g := ask[*kmsg.ShareGroupDescribeResponse](l.broker, l.client, &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{id}}).Groups[0]
	l.add("group %s epoch=%d assigned-in=%d", id, g.GroupEpoch, g.AssignmentEpoch)
	for _, m := range g.Members {
		l.add("group %s member %s epoch=%d rack=%s client=%s%s topics=%v", id, m.MemberID, m.MemberEpoch, text(m.RackID), m.ClientID, m.ClientHost, m.SubscribedTopicNames)
		for _, t := range m.Assignment.TopicPartitions {
			l.add("group %s member %s holds %s %v", id, m.MemberID, t.Topic, t.Partitions)
		}
	}
	request := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: id}}}
	for _, t := range ask[*kmsg.DescribeShareGroupOffsetsResponse](l.broker, l.client, request).Groups[0].Topics {
		for _, p := range t.Partitions {
			l.add("group %s offset %s-%d=%d lag=%d", id, t.Topic, p.Partition, p.StartOffset, p.Lag)
		}
	}
}

func (l *listing) security() {
	everyACL := &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	for _, r := range ask[*kmsg.DescribeACLsResponse](l.broker, l.client, everyACL).Resources {
		for _, a := range r.ACLs {
			l.add("acl %v %s from %s %v %v %v %s", a.PermissionType, a.Principal, a.Host, a.Operation, r.ResourcePatternType, r.ResourceType, r.ResourceName)
		}
	}
	for name, user := range whole(l.admin.DescribeUserSCRAMs(l.ctx))(l.t) {
		for _, c := range user.CredInfos {
			l.add("user %s %v iterations=%d", name, c.Mechanism, c.Iterations)
		}
	}
	for _, t := range whole(l.admin.DescribeDelegationTokens(l.ctx))(l.t) {
		l.add("token %s owner=%s requester=%s renewers=%v issued=%d expires=%d/%d", t.TokenID, t.Owner.Name, t.TokenRequesterPrincipal.Name,
			t.Renewers, t.IssueTimestamp.UnixMilli(), t.ExpiryTimestamp.UnixMilli(), t.MaxTimestamp.UnixMilli())
	}
	for _, q := range whole(l.admin.DescribeClientQuotas(l.ctx, false, nil))(l.t) {
		entity := map[string]bool{}
		for _, part := range q.Entity {
			entity[part.Type+"="+text(part.Name)] = true
		}
		for _, v := range q.Values {
			l.add("quota %v %s=%v", slices.Sorted(maps.Keys(entity)), v.Key, v.Value)
		}
	}
}
