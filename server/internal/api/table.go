// Package api decodes Kafka requests and hands them to the modules that answer
// them. One table lists each API with its versions, size cap and handler;
// ApiVersions and the documented list of APIs both come from it.
package api

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/control"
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

// Dispatcher returns what serves the broker's listeners.
func (b *Broker) Dispatcher() *Dispatcher {
	produce := replying(3, 13, bulkData, b.produce)
	produce.runsAhead = true
	// Kafka also lists v0 to v2 and refuses them: unless it sees v0, librdkafka
	// silently stops compressing.
	produce.listedFrom = 0
	catchUp := answering(0, 0, fewFields, b.catchUp)
	catchUp.unlisted = true

	a := &admin{node: b.Node, control: b.Control, logLevel: b.LogLevel, broker: b}

	return newDispatcher(b.Node.ID, b.Control.Image, append(a.routes(),
		produce,
		replying(4, 18, longLists, b.fetch),
		answering(1, 11, longLists, b.listOffsets),
		answering(2, 4, longLists, b.offsetForLeaderEpoch),
		answering(0, 2, longLists, b.deleteRecords),

		answering(0, 5, fewFields, anonymous(b.Transactions.InitProducerID)),
		answering(0, 5, longLists, anonymous(b.Transactions.AddPartitionsToTxn)),
		answering(0, 4, fewFields, anonymous(b.Transactions.AddOffsetsToTxn)),
		answering(0, 6, longLists, b.txnOffsetCommit),
		answering(0, 5, fewFields, anonymous(b.Transactions.EndTxn)),
		answering(1, 2, longLists, anonymous(b.WriteMarkers)),
		answering(0, 0, longLists, b.describeProducers),
		answering(0, 0, longLists, anonymous(b.Transactions.DescribeTransactions)),
		answering(0, 2, fewFields, anonymous(b.Transactions.ListTransactions)),

		answering(0, 13, longLists, b.metadata),
		answering(0, 2, fewFields, b.describeCluster),
		answering(0, 0, longLists, b.describeTopicPartitions),
		answering(0, 1, fewFields, anonymous(b.describeQuotas)),
		answering(0, 1, fewFields, b.listConfigResources),
		answering(1, 5, longLists, b.describeLogDirs),
		answering(1, 2, longLists, b.alterReplicaLogDirs),

		answering(0, 6, longLists, b.findCoordinator),
		answering(0, 9, longLists, b.joinGroup),
		answering(0, 5, longLists, anonymous(b.Groups.SyncGroup)),
		answering(0, 4, fewFields, anonymous(b.Groups.Heartbeat)),
		answering(0, 5, longLists, anonymous(b.Groups.LeaveGroup)),
		answering(2, 10, longLists, anonymous(b.Groups.OffsetCommit)),
		answering(1, 10, longLists, anonymous(b.Groups.OffsetFetch)),
		answering(0, 0, longLists, anonymous(b.Groups.OffsetDelete)),
		answering(0, 6, longLists, b.describeGroups),
		answering(0, 5, fewFields, anonymous(b.Groups.ListGroups)),
		answering(0, 3, longLists, anonymous(b.Groups.DeleteGroups)),
		answering(0, 1, longLists, b.consumerGroupHeartbeat),
		answering(0, 1, longLists, b.consumerGroupDescribe),

		answering(1, 1, longLists, b.shareGroupHeartbeat),
		answering(1, 1, longLists, b.shareGroupDescribe),
		replying(1, 2, longLists, b.shareFetch),
		answering(1, 2, longLists, b.shareAcknowledge),
		answering(0, 1, longLists, anonymous(b.describeShareGroupOffsets)),
		answering(0, 0, longLists, anonymous(b.alterShareGroupOffsets)),
		answering(0, 0, longLists, anonymous(b.deleteShareGroupOffsets)),
		b.shareState(kmsg.InitializeShareGroupState, 0),
		b.shareState(kmsg.ReadShareGroupState, 0),
		b.shareState(kmsg.WriteShareGroupState, 1),
		b.shareState(kmsg.DeleteShareGroupState, 0),
		b.shareState(kmsg.ReadShareGroupStateSummary, 1),

		catchUp,
	)...)
}

// routes are those that both kinds of listener have.
func (a *admin) routes() []route {
	return []route{
		answering(1, 4, longLists, a.describeConfigs),
		a.forwarding(kmsg.CreateTopics, 2, 7, longLists),
		a.forwarding(kmsg.CreatePartitions, 0, 3, longLists),
		a.forwarding(kmsg.DeleteTopics, 1, 6, longLists),
		a.forwarding(kmsg.AlterConfigs, 0, 2, longLists),
		a.forwarding(kmsg.IncrementalAlterConfigs, 0, 1, longLists),
		a.forwarding(kmsg.ElectLeaders, 0, 2, longLists),
		a.forwarding(kmsg.AlterPartitionAssignments, 0, 1, longLists),
		a.forwarding(kmsg.ListPartitionReassignments, 0, 0, longLists),
		a.forwarding(kmsg.UnregisterBroker, 0, 0, fewFields),
		a.forwarding(kmsg.UpdateFeatures, 0, 2, fewFields),
		a.forwarding(kmsg.DescribeQuorum, 0, 2, fewFields),
		a.forwarding(kmsg.AddRaftVoter, 0, 1, fewFields),
		a.forwarding(kmsg.RemoveRaftVoter, 0, 0, fewFields),
		a.forwarding(kmsg.UnregisterController, 0, 0, fewFields),

		answering(1, 3, fewFields, anonymous(a.describeACLs)),
		a.forwarding(kmsg.CreateACLs, 1, 3, longLists),
		a.forwarding(kmsg.DeleteACLs, 1, 3, longLists),
		a.forwarding(kmsg.AlterClientQuotas, 0, 1, longLists),
		answering(0, 0, fewFields, anonymous(a.describeScram)),
		a.forwarding(kmsg.AlterUserSCRAMCredentials, 0, 0, longLists),
		answering(1, 3, fewFields, a.createToken),
		answering(1, 2, fewFields, a.renewToken),
		answering(1, 2, fewFields, a.expireToken),
		answering(1, 3, fewFields, a.describeTokens),
	}
}

// ControllerDispatcher returns what serves a controller listener: admin requests,
// and the messages that nodes exchange.
func ControllerDispatcher(cfg *config.Node, node *control.Node, logLevel *loglevel.Switch) *Dispatcher {
	serve := func(ctx context.Context, call *session.Request, req kmsg.Request) session.Reply {
		resp, err := node.Serve(ctx, req)
		if err != nil {
			return session.Reply{Close: err}
		}
		return answer(call, resp)
	}
	a := &admin{node: cfg, control: node, logLevel: logLevel}
	routes := append(a.routes(), answering(0, 2, fewFields, a.describeControllers))
	for _, newRequest := range peer.Requests() {
		req := newRequest()
		routes = append(routes, route{
			key: req.Key(), max: req.MaxVersion(), unlisted: true, maxBytes: bulkData, newRequest: newRequest, serve: serve,
		})
	}
	return newDispatcher(cfg.ID, node.Image, routes...)
}
