// Package api decodes Kafka requests and hands them to the modules that answer
// them. One table lists each API with its versions, size cap, handler and
// permission; ApiVersions and the documented list of APIs both come from it.
package api

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/loglevel"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// Caps on a request's size, since decoding costs many times the input.
// socket.request.max.bytes applies as well.
const (
	fewFields = 256 << 10
	longLists = 8 << 20
	bulkData  = math.MaxInt32
)

// The permissions that several APIs share.
var (
	fromNode        = guard.On(guard.Cluster, guard.ClusterAction)
	describeCluster = guard.On(guard.Cluster, guard.Describe)
	alterCluster    = guard.On(guard.Cluster, guard.Alter)
	describeTopics  = guard.OnEach(guard.Topic, guard.Describe)
	readTopics      = guard.OnEach(guard.Topic, guard.Read)
	member          = guard.On(guard.Group, guard.Read)
	describeGroups  = guard.OnEach(guard.Group, guard.Describe)
	deleteOffsets   = guard.On(guard.Group, guard.Delete).Then(readTopics)
	transactor      = guard.On(guard.TransactionalID, guard.Write)
	tokenHolder     = guard.InHandler("None; for a token's owner, requester and renewers")
)

// Dispatcher returns what serves the broker's listeners.
func (b *Broker) Dispatcher() *Dispatcher {
	b.fetchSessions.FitInto(session.MemoryLimit())
	produce := replying(3, 13, bulkData, b.produce).needs(guard.InHandler("Write on each topic, and on the transactional id"))
	produce.runsAhead = true
	// Kafka also lists v0 to v2 and refuses them: unless it sees v0, librdkafka
	// silently stops compressing.
	produce.listedFrom = 0
	catchUp := answering(0, 0, fewFields, b.catchUp).needs(fromNode)
	logEnds := answering(0, 0, longLists, b.logEnds).needs(fromNode)
	catchUp.unlisted, logEnds.unlisted = true, true

	a := &admin{node: b.Node, control: b.Control, access: b.Access, logLevel: b.LogLevel, broker: b}

	d := newDispatcher(b.Node.ID, b.Control, b.Access, append(a.routes(),
		produce,
		replying(4, 18, longLists, b.fetch).needs(guard.InHandler("Read on each topic; for a follower, ClusterAction on the cluster")),
		answering(1, 11, longLists, b.listOffsets).needs(describeTopics),
		answering(2, 4, longLists, b.offsetForLeaderEpoch).needs(describeTopics.Unless(guard.ClusterAction)),
		answering(0, 2, longLists, b.deleteRecords).needs(guard.OnEach(guard.Topic, guard.Delete)),

		answering(0, 5, fewFields, anonymous(b.Transactions.InitProducerID)).needs(guard.InitProducerID()),
		answering(0, 5, longLists, anonymous(b.Transactions.AddPartitionsToTxn)).needs(guard.AddPartitionsToTxn()),
		answering(0, 4, fewFields, anonymous(b.Transactions.AddOffsetsToTxn)).needs(transactor.Then(member)),
		answering(0, 6, longLists, b.txnOffsetCommit).needs(transactor.Then(member).Then(readTopics)),
		answering(0, 5, fewFields, anonymous(b.Transactions.EndTxn)).needs(transactor),
		answering(1, 2, longLists, anonymous(b.WriteMarkers)).needs(fromNode.Unless(guard.Alter)),
		answering(0, 0, longLists, b.describeProducers).needs(readTopics),
		answering(0, 0, longLists, anonymous(b.Transactions.DescribeTransactions)).needs(guard.OnEach(guard.TransactionalID, guard.Describe).Then(guard.TransactionTopics())),
		answering(0, 2, fewFields, anonymous(b.Transactions.ListTransactions)).needs(guard.ListTransactions()),

		answering(0, 13, longLists, b.metadata).needs(guard.InHandler("Describe on each topic; to create one, Create on it or on the cluster")),
		answering(0, 2, fewFields, b.describeCluster).needs(guard.Open()),
		answering(0, 0, longLists, b.describeTopicPartitions).needs(guard.InHandler(describeTopics.Needs)),
		answering(0, 1, fewFields, anonymous(b.describeQuotas)).needs(guard.On(guard.Cluster, guard.DescribeConfigs)),
		answering(0, 1, fewFields, b.listConfigResources).needs(guard.On(guard.Cluster, guard.DescribeConfigs)),
		answering(1, 5, longLists, b.describeLogDirs).needs(describeCluster),
		answering(1, 2, longLists, b.alterReplicaLogDirs).needs(alterCluster),

		answering(0, 6, longLists, b.findCoordinator).needs(guard.FindCoordinator()),
		answering(0, 9, longLists, b.joinGroup).needs(member),
		answering(0, 5, longLists, anonymous(b.Groups.SyncGroup)).needs(member),
		answering(0, 4, fewFields, anonymous(b.Groups.Heartbeat)).needs(member),
		answering(0, 5, longLists, anonymous(b.Groups.LeaveGroup)).needs(member),
		answering(2, 10, longLists, b.offsetCommit).needs(member.Then(readTopics)),
		answering(1, 10, longLists, anonymous(b.Groups.OffsetFetch)).needs(guard.OffsetFetch()),
		answering(0, 0, longLists, anonymous(b.Groups.OffsetDelete)).needs(deleteOffsets),
		answering(0, 6, longLists, b.describeGroups).needs(describeGroups),
		answering(0, 5, fewFields, anonymous(b.Groups.ListGroups)).needs(guard.ListGroups().Unless(guard.Describe)),
		answering(0, 3, longLists, anonymous(b.Groups.DeleteGroups)).needs(guard.OnEach(guard.Group, guard.Delete)),
		answering(0, 1, longLists, b.consumerGroupHeartbeat).needs(member.Then(guard.Subscriptions())),
		answering(0, 1, longLists, b.consumerGroupDescribe).needs(describeGroups.Then(guard.Assignments())),

		answering(1, 1, longLists, b.shareGroupHeartbeat).needs(member.Then(guard.Subscriptions())),
		answering(1, 1, longLists, b.shareGroupDescribe).needs(describeGroups.Then(guard.Assignments())),
		replying(1, 2, longLists, b.shareFetch).needs(member.Then(guard.InHandler(readTopics.Needs))),
		answering(1, 2, longLists, b.shareAcknowledge).needs(member.Then(guard.InHandler(readTopics.Needs))),
		answering(0, 1, longLists, anonymous(b.describeShareGroupOffsets)).needs(guard.GroupOffsets()),
		answering(0, 0, longLists, anonymous(b.alterShareGroupOffsets)).needs(member.Then(readTopics)),
		answering(0, 0, longLists, anonymous(b.deleteShareGroupOffsets)).needs(deleteOffsets),
		b.shareState(kmsg.InitializeShareGroupState, 0).needs(fromNode),
		b.shareState(kmsg.ReadShareGroupState, 0).needs(fromNode),
		b.shareState(kmsg.WriteShareGroupState, 1).needs(fromNode),
		b.shareState(kmsg.DeleteShareGroupState, 0).needs(fromNode),
		b.shareState(kmsg.ReadShareGroupStateSummary, 1).needs(fromNode),

		catchUp, logEnds,
	)...)
	d.broker, d.dev = b, b.dev
	return d
}

// routes are those that both kinds of listener have.
func (a *admin) routes() []route {
	onLoggers := guard.AlterConfigs
	if a.broker == nil {
		onLoggers = guard.ClusterAction
	}
	alterConfigs := guard.OnEachConfigured(guard.AlterConfigs, onLoggers)
	return []route{
		answering(1, 4, longLists, a.describeConfigs).needs(guard.OnEachConfigured(guard.DescribeConfigs, guard.DescribeConfigs)),
		a.forwarding(kmsg.CreateTopics, 2, 7, longLists).needs(guard.CreateTopics()),
		a.forwarding(kmsg.CreatePartitions, 0, 3, longLists).needs(guard.OnEach(guard.Topic, guard.Alter)),
		a.forwarding(kmsg.DeleteTopics, 1, 6, longLists).needs(guard.DeleteTopics().Unless(guard.Delete)),
		a.forwarding(kmsg.AlterConfigs, 0, 2, longLists).needs(alterConfigs),
		a.forwarding(kmsg.IncrementalAlterConfigs, 0, 1, longLists).needs(alterConfigs),
		a.forwarding(kmsg.ElectLeaders, 0, 2, longLists).needs(alterCluster),
		a.forwarding(kmsg.AlterPartitionAssignments, 0, 1, longLists).needs(alterCluster),
		a.forwarding(kmsg.ListPartitionReassignments, 0, 0, longLists).needs(describeCluster),
		a.forwarding(kmsg.UnregisterBroker, 0, 0, fewFields).needs(alterCluster),
		a.forwarding(kmsg.UpdateFeatures, 0, 2, fewFields).needs(alterCluster),
		a.forwarding(kmsg.DescribeQuorum, 0, 2, fewFields).needs(describeCluster),
		a.forwarding(kmsg.AddRaftVoter, 0, 1, fewFields).needs(alterCluster),
		a.forwarding(kmsg.RemoveRaftVoter, 0, 0, fewFields).needs(alterCluster),
		a.forwarding(kmsg.UnregisterController, 0, 0, fewFields).needs(alterCluster),

		answering(1, 3, fewFields, anonymous(a.describeACLs)).needs(describeCluster),
		a.forwarding(kmsg.CreateACLs, 1, 3, longLists).needs(alterCluster),
		a.forwarding(kmsg.DeleteACLs, 1, 3, longLists).needs(alterCluster),
		a.forwarding(kmsg.AlterClientQuotas, 0, 1, longLists).needs(guard.On(guard.Cluster, guard.AlterConfigs)),
		answering(0, 0, fewFields, anonymous(a.describeScram)).needs(describeCluster),
		a.forwarding(kmsg.AlterUserSCRAMCredentials, 0, 0, longLists).needs(alterCluster),
		answering(1, 3, fewFields, a.createToken).needs(guard.CreateToken()),
		answering(1, 2, fewFields, a.renewToken).needs(tokenHolder),
		answering(1, 2, fewFields, a.expireToken).needs(tokenHolder),
		answering(1, 3, fewFields, a.describeTokens).needs(guard.DescribeTokens()),
	}
}

// ControllerDispatcher returns what serves a controller listener: admin requests,
// and the messages that nodes exchange.
func ControllerDispatcher(cfg *config.Node, node *control.Node, access *guard.Authorizer, logLevel *loglevel.Switch) *Dispatcher {
	serve := func(ctx context.Context, call *session.Request, req kmsg.Request) session.Reply {
		resp, err := node.Serve(ctx, req)
		if err != nil {
			return session.Reply{Close: err}
		}
		return answer(call, resp)
	}
	a := &admin{node: cfg, control: node, access: access, logLevel: logLevel}
	routes := append(a.routes(), answering(0, 2, fewFields, a.describeControllers).needs(alterCluster))
	for _, newRequest := range peer.Requests() {
		r := newRoute(newRequest, 0, newRequest().MaxVersion(), bulkData).needs(fromNode)
		r.unlisted, r.serve = true, serve
		routes = append(routes, r)
	}
	return newDispatcher(cfg.ID, node, access, routes...)
}
