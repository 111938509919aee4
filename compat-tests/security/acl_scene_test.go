package security

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// The resources that rules are about, as names and as prefixes, and their open counterparts.
const (
	aclTopic, aclOpenTopic       = "orders", "news"
	aclGroup, aclOpenGroup       = "billing", "readers"
	aclProducer, aclOpenProducer = "payer", "writer"
	aclConsumers, aclSharers     = aclGroup + "-consumers", aclGroup + "-sharers"
	aclIdleSharers               = aclGroup + "-idle"
	aclOwner                     = "owner"
	// aclSecret is in records, offsets' metadata, member ids and more.
	aclSecret = "confidential"
)

// aclScene is a broker's contents, and what a request made from it is about.
type aclScene struct {
	root                      *aclConn
	ids                       map[string][16]byte
	topics, groups, producers []string
	producer                  *kmsg.InitProducerIDResponse
	version                   int16
}

// aclSceneSettings keep the scene's members, who send no heartbeats.
func aclSceneSettings() map[string]string {
	return map[string]string{
		"group.consumer.session.timeout.ms": "600000", "group.consumer.max.session.timeout.ms": "600000",
		"group.share.session.timeout.ms": "600000", "group.share.max.session.timeout.ms": "600000",
		"delegation.token.secret.key": "for-tests-only",
	}
}

func aclNewScene(t *testing.T, cluster *broker.Cluster) *aclScene {
	s := &aclScene{
		root: aclLogin(t, cluster, "root"), ids: map[string][16]byte{},
		topics: []string{aclTopic}, groups: []string{aclGroup}, producers: []string{aclProducer},
	}
	s.createTopic(aclTopic)
	s.createTopic(aclOpenTopic)
	s.root.succeed(s.at(kmsg.Produce, 12))
	for kind, key := range []string{aclGroup, aclProducer, aclSharers + ":AAAAAAAAAAAAAAAAAAAAAg:0"} {
		s.root.succeed(&kmsg.FindCoordinatorRequest{Version: 6, CoordinatorType: int8(kind), CoordinatorKeys: []string{key}})
	}
	s.root.succeed(s.at(kmsg.OffsetCommit, 9))
	s.producer = s.root.succeed(s.at(kmsg.InitProducerID, 4)).(*kmsg.InitProducerIDResponse)
	s.root.succeed(s.at(kmsg.AddPartitionsToTxn, 3))
	s.root.succeed(s.at(kmsg.CreateDelegationToken, 3))
	s.root.succeed(&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{aclQuota(aclSecret)}})
	s.root.succeed(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{aclScramUser(aclSecret)}})
	s.root.joinConsumers(aclConsumers, aclSecret, func(req *kmsg.ConsumerGroupHeartbeatRequest) { req.SubscribedTopicNames = s.topics }).await(s.ids[aclTopic])
	s.joinSharers()
	s.root.succeed(s.in(aclIdleSharers).at(kmsg.AlterShareGroupOffsets, 0))
	return s
}

// createTopic leaves a topic that exists as it is.
func (s *aclScene) createTopic(name string) {
	created := s.root.ask(&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: 1, ReplicationFactor: 1},
	}}).(*kmsg.CreateTopicsResponse).Topics[0]
	if created.ErrorCode == kerr.TopicAlreadyExists.Code {
		return
	}
	s.ids[name] = created.TopicID
	s.root.succeed(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: created.TopicID}}})
	s.root.succeed(s.about(name).at(kmsg.ListOffsets, 7))
}

func (s *aclScene) joinSharers() {
	req := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: aclSharers, MemberID: aclSecret, SubscribedTopicNames: s.topics}
	expect.Eventually(s.root.t, patience, func(context.Context) error {
		resp := s.root.succeed(req).(*kmsg.ShareGroupHeartbeatResponse)
		if req.MemberEpoch = resp.MemberEpoch; resp.Assignment == nil || len(resp.Assignment.TopicPartitions) == 0 {
			return errors.New("the share group's member has no partitions")
		}
		return nil
	})
}

// about returns the scene for requests about other topics.
func (s aclScene) about(topics ...string) *aclScene {
	s.topics = topics
	return &s
}

// in returns the scene for requests about another group.
func (s aclScene) in(group string) *aclScene {
	s.groups = append([]string{group}, s.groups[1:]...)
	return &s
}

// at returns a request about partition 0 of the scene's topics, its groups and its producers.
func (s aclScene) at(key kmsg.Key, version int16) kmsg.Request {
	req := key.Request()
	s.version = version
	s.fill(reflect.ValueOf(req).Elem())
	req.SetVersion(version)
	return req
}

func (s aclScene) fill(v reflect.Value) {
	v.Addr().Interface().(interface{ Default() }).Default()
	producer := cmp.Or(s.producer, &kmsg.InitProducerIDResponse{ProducerID: -1, ProducerEpoch: -1})
	values := map[string]any{
		"Topic": s.topics[0], "TopicID": s.ids[s.topics[0]], "Group": s.groups[0], "GroupID": s.groups[0],
		"TransactionalID": s.producers[0], "ProducerID": producer.ProducerID, "ProducerEpoch": producer.ProducerEpoch,
		"TimeoutMillis": int32(30_000), "TransactionTimeoutMillis": int32(600_000), "Acks": int16(1),
		"Records": broker.Batch([]byte(aclSecret)), "Metadata": aclSecret, "MaxBytes": int32(1 << 20), "PartitionMaxBytes": int32(1 << 20),
		"OwnerPrincipalType": "User", "OwnerPrincipalName": aclOwner, "MaxLifetimeMillis": int64(-1),
	}
	for about, f := range v.Fields() {
		value, known := values[about.Name]
		switch {
		case known && f.Kind() == reflect.Pointer:
			f.Set(reflect.ValueOf(new(value.(string))))
		case known:
			f.Set(reflect.ValueOf(value))
		case f.Kind() == reflect.Slice:
			s.fillList(about.Name, f)
		}
	}
}

func (s aclScene) fillList(name string, list reflect.Value) {
	var subjects *[]string
	switch name {
	case "Topics", "TopicNames", "SubscribedTopicNames":
		subjects = &s.topics
	case "Groups", "GroupIDs":
		subjects = &s.groups
	case "TransactionalIDs":
		subjects = &s.producers
	case "Partitions", "Markers", "Transactions", "Dirs":
		subjects = &[]string{""}
	default:
		return
	}
	for _, subject := range *subjects {
		entry := reflect.New(list.Type().Elem()).Elem()
		switch *subjects = []string{subject}; entry.Kind() {
		case reflect.String:
			entry.SetString(subject)
		case reflect.Struct:
			s.fill(entry)
		}
		list.Set(reflect.Append(list, entry))
	}
}

// state is all that a super user can see, for comparing.
func (s *aclScene) state() string {
	earliest, latest := s.at(kmsg.ListOffsets, 7).(*kmsg.ListOffsetsRequest), s.at(kmsg.ListOffsets, 7).(*kmsg.ListOffsetsRequest)
	earliest.Topics[0].Partitions[0].Timestamp, latest.Topics[0].Partitions[0].Timestamp = -2, -1
	var answers []kmsg.Response
	for _, req := range []kmsg.Request{
		&kmsg.MetadataRequest{Version: 12}, earliest, latest, &kmsg.ListGroupsRequest{}, s.at(kmsg.OffsetFetch, 9),
		s.at(kmsg.DescribeTransactions, 0), &kmsg.ListTransactionsRequest{}, s.in(aclSharers).at(kmsg.DescribeShareGroupOffsets, 0),
		s.in(aclConsumers).at(kmsg.ConsumerGroupDescribe, 0), s.in(aclSharers).at(kmsg.ShareGroupDescribe, 1),
		aclDescribeAll(), &kmsg.DescribeClientQuotasRequest{}, &kmsg.DescribeUserSCRAMCredentialsRequest{}, &kmsg.DescribeDelegationTokenRequest{Version: 3},
		&kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: aclTopic},
			{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: aclGroup},
			{ResourceType: kmsg.ConfigResourceTypeBroker},
		}},
	} {
		answers = append(answers, s.root.succeed(req))
	}
	slices.SortFunc(answers[0].(*kmsg.MetadataResponse).Topics, func(a, b kmsg.MetadataResponseTopic) int { return cmp.Compare(*a.Topic, *b.Topic) })
	text, err := json.Marshal(answers)
	must.OK(s.root.t, err)
	return string(text)
}

func aclQuota(user string) kmsg.AlterClientQuotasRequestEntry {
	return kmsg.AlterClientQuotasRequestEntry{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &user}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1 << 20}},
	}
}

func aclScramUser(name string) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: name, Mechanism: 1, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: make([]byte, 32)}
}

// aclMember is a member of a consumer group that takes whatever it is given.
type aclMember struct {
	conn *aclConn
	req  *kmsg.ConsumerGroupHeartbeatRequest
}

func (c *aclConn) joinConsumers(group, id string, subscribe func(*kmsg.ConsumerGroupHeartbeatRequest)) *aclMember {
	m := &aclMember{c, &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: group, MemberID: id, RebalanceTimeoutMillis: 600_000, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}}
	subscribe(m.req)
	return m
}

// await sends heartbeats until the member has exactly that topic.
func (m *aclMember) await(topic [16]byte) {
	m.conn.t.Helper()
	expect.Eventually(m.conn.t, patience, func(context.Context) error {
		resp := m.conn.succeed(m.req).(*kmsg.ConsumerGroupHeartbeatResponse)
		if m.req.MemberEpoch = resp.MemberEpoch; resp.Assignment != nil {
			m.req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
			for _, t := range resp.Assignment.Topics {
				m.req.Topics = append(m.req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
			}
		}
		if len(m.req.Topics) != 1 || m.req.Topics[0].TopicID != topic {
			return errors.New("the member has other topics than expected")
		}
		return nil
	})
}
