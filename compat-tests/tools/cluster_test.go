package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestClusterListsAndUnregistersBrokers(t *testing.T) {
	onOwn(t, withSpares()[:2], nil, func(o *operator) {
		run := func(command string) output { return o.runAsIs(clusterTool, "", command+" "+o.bootstrap()) }
		endpoint := func(id int32, state string) string {
			return fmt.Sprintf("%d %s null %s broker", id, strings.Replace(o.cluster.Node(id).Addr(), ":", " ", 1), state)
		}
		const list, heading = "list-endpoints --include-fenced-brokers", "ID HOST PORT RACK STATE ENDPOINT_TYPE"
		run("cluster-id").is("Cluster ID: " + o.cluster.ID)

		must.OK(o.T, o.cluster.Node(2).Stop(o.ctx))
		o.awaitRegistered(map[int32]bool{1: false, 2: true})
		run(list).is(heading, endpoint(1, "unfenced"), endpoint(2, "fenced"))
		run("unregister --id 2").is("Broker 2 is no longer registered.")
		o.awaitRegistered(map[int32]bool{1: false})
	})
}

// awaitRegistered takes for each broker whether it is fenced.
func (o *operator) awaitRegistered(want map[int32]bool) {
	o.Helper()
	awaitOnAll(o, "the fenced brokers", want, func(b kmsg.Requestor) (map[int32]bool, error) {
		request := kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true}
		response, err := request.RequestWith(o.ctx, b)
		if err != nil {
			return nil, err
		}
		fenced := map[int32]bool{}
		for _, b := range response.Brokers {
			fenced[b.NodeID] = b.IsFenced
		}
		return fenced, kerr.ErrorForCode(response.ErrorCode)
	})
}

func TestMetadataQuorumShowsLeaderAndObservers(t *testing.T) {
	onOwn(t, withSpares()[:2], nil, func(o *operator) {
		o.run(metadataQuorum, "describe --status").
			has("ClusterId: %s", o.cluster.ID).
			has("LeaderId: 1").
			has(`CurrentVoters: [{"id": 1, …"endpoints": ["CONTROLLER://%s"]}]`, o.cluster.Node(1).Advertised(broker.Controller)).
			has(`CurrentObservers: [{"id": 2…}]`)
		o.runAsIs(metadataQuorum, "", o.controller()+"describe --replication").has("1 … Leader").has("2 … Observer")
		o.runAsIs(clusterTool, "", "list-endpoints "+o.controller()).
			has("1 %s null controller", strings.Replace(o.cluster.Node(1).Advertised(broker.Controller), ":", " ", 1))
	})
}

func TestMetadataQuorumShowsEachVoter(t *testing.T) {
	onShared(t, func(o *operator) {
		o.run(metadataQuorum, "describe --replication").
			has("1 …").has("2 …").has("3 …").
			hasTimes(1, "… Leader").hasTimes(2, "… Follower")
	})
}

func TestBrokerAPIVersionsListsWhatIsServed(t *testing.T) {
	onShared(t, func(o *operator) {
		printed := o.run(brokerAPIVersions, "--command-config %s", o.file("request.timeout.ms=60000")) // Its default is a few seconds.
		for _, n := range o.cluster.Nodes() {
			printed.has("%s (id: %d rack: null isFenced: false) -> (", n.Addr(), n.ID)
		}
		printed.hasTimes(3, "Produce(0): 0 to 13 [usable: 13],")
		served, err := kmsg.NewPtrApiVersionsRequest().RequestWith(o.ctx, o.client)
		must.OK(o.T, err)
		for _, api := range served.ApiKeys {
			versions := fmt.Sprint(api.MinVersion, " to ", api.MaxVersion)
			if api.MinVersion == api.MaxVersion {
				versions = fmt.Sprint(api.MinVersion)
			}
			printed.hasTimes(3, fmt.Sprintf("…(%d): %s [usable: %d]…", api.ApiKey, versions, api.MaxVersion))
		}
	})
}

func TestFeaturesDowngradesAndUpgrades(t *testing.T) {
	onOwn(t, nil, nil, func(o *operator) {
		const feature = "transaction.version"
		level := func() (int16, error) {
			response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(o.ctx, o.client)
			if err != nil {
				return 0, err
			}
			for _, f := range response.FinalizedFeatures {
				if f.Name == feature {
					return f.MaxVersionLevel, nil
				}
			}
			return 0, nil
		}
		const row = "Feature: %s SupportedMinVersion: 0 SupportedMaxVersion: 2 FinalizedVersionLevel: %d Epoch: …"
		o.run(features, "describe").has(row, feature, 2).has("Feature: metadata.version … FinalizedVersionLevel: 4.4-IV…")
		o.run(features, "downgrade --feature %s=1", feature).is(feature + " was downgraded to 1.")
		await(o, feature, 1, level)
		o.runAsIs(features, "", o.controller()+"describe").has(row, feature, 1)
		o.fail(features, "upgrade --feature %s=9", feature).has("Could not upgrade %s to 9…", feature)
		o.run(features, "upgrade --feature %s=2", feature).is(feature + " was upgraded to 2.")
		await(o, feature, 2, level)
	})
}
