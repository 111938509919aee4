package protocol

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type versionRange struct{ Min, Max int16 }

// servedAPIs must all be advertised, with these versions.
var servedAPIs = map[kmsg.Key]versionRange{
	kmsg.Produce:                 {0, 13},
	kmsg.Fetch:                   {4, 18},
	kmsg.ListOffsets:             {1, 11},
	kmsg.Metadata:                {0, 13},
	kmsg.OffsetCommit:            {2, 10},
	kmsg.OffsetFetch:             {1, 10},
	kmsg.FindCoordinator:         {0, 6},
	kmsg.JoinGroup:               {0, 9},
	kmsg.Heartbeat:               {0, 4},
	kmsg.LeaveGroup:              {0, 5},
	kmsg.SyncGroup:               {0, 5},
	kmsg.DescribeGroups:          {0, 6},
	kmsg.ListGroups:              {0, 5},
	kmsg.ApiVersions:             {0, 5},
	kmsg.CreateTopics:            {2, 7},
	kmsg.DeleteTopics:            {1, 6},
	kmsg.DeleteRecords:           {0, 2},
	kmsg.InitProducerID:          {0, 5},
	kmsg.OffsetForLeaderEpoch:    {2, 4},
	kmsg.DescribeConfigs:         {1, 4},
	kmsg.AlterConfigs:            {0, 2},
	kmsg.DescribeLogDirs:         {1, 5},
	kmsg.CreatePartitions:        {0, 3},
	kmsg.DeleteGroups:            {0, 3},
	kmsg.IncrementalAlterConfigs: {0, 1},
	kmsg.OffsetDelete:            {0, 0},
	kmsg.DescribeCluster:         {0, 2},
	kmsg.ListConfigResources:     {0, 1},
	kmsg.ConsumerGroupHeartbeat:  {0, 1},
	kmsg.ConsumerGroupDescribe:   {0, 1},
	kmsg.DescribeTopicPartitions: {0, 0},
	kmsg.AddPartitionsToTxn:      {0, 5},
	kmsg.AddOffsetsToTxn:         {0, 4},
	kmsg.EndTxn:                  {0, 5},
	kmsg.WriteTxnMarkers:         {1, 2},
	kmsg.TxnOffsetCommit:         {0, 6},
	kmsg.UpdateFeatures:          {0, 2},
	kmsg.DescribeProducers:       {0, 0},
	kmsg.DescribeTransactions:    {0, 0},
	kmsg.ListTransactions:        {0, 2},

	kmsg.ShareGroupHeartbeat:        {1, 1},
	kmsg.ShareGroupDescribe:         {1, 1},
	kmsg.ShareFetch:                 {1, 2},
	kmsg.ShareAcknowledge:           {1, 2},
	kmsg.InitializeShareGroupState:  {0, 0},
	kmsg.ReadShareGroupState:        {0, 0},
	kmsg.WriteShareGroupState:       {0, 1},
	kmsg.DeleteShareGroupState:      {0, 0},
	kmsg.ReadShareGroupStateSummary: {0, 1},
	kmsg.DescribeShareGroupOffsets:  {0, 1},
	kmsg.AlterShareGroupOffsets:     {0, 0},
	kmsg.DeleteShareGroupOffsets:    {0, 0},

	kmsg.SASLHandshake:                {0, 1},
	kmsg.SASLAuthenticate:             {0, 2},
	kmsg.DescribeACLs:                 {1, 3},
	kmsg.CreateACLs:                   {1, 3},
	kmsg.DeleteACLs:                   {1, 3},
	kmsg.CreateDelegationToken:        {1, 3},
	kmsg.RenewDelegationToken:         {1, 2},
	kmsg.ExpireDelegationToken:        {1, 2},
	kmsg.DescribeDelegationToken:      {1, 3},
	kmsg.DescribeClientQuotas:         {0, 1},
	kmsg.AlterClientQuotas:            {0, 1},
	kmsg.DescribeUserSCRAMCredentials: {0, 0},
	kmsg.AlterUserSCRAMCredentials:    {0, 0},

	kmsg.AlterReplicaLogDirs:        {1, 2},
	kmsg.ElectLeaders:               {0, 2},
	kmsg.AlterPartitionAssignments:  {0, 1},
	kmsg.ListPartitionReassignments: {0, 0},
	kmsg.DescribeQuorum:             {0, 2},
	kmsg.UnregisterBroker:           {0, 0},
	kmsg.AddRaftVoter:               {0, 1},
	kmsg.RemoveRaftVoter:            {0, 0},
	kmsg.UnregisterController:       {0, 0},
}

// otherAPIs is the rest of what Kafka advertises: those of streams groups. A broker may leave one out, but not change its versions.
var otherAPIs = map[kmsg.Key]versionRange{88: {0, 1}, 89: {0, 1}, 93: {0, 0}}

func newest(key kmsg.Key) int16 { return servedAPIs[key].Max }

// eachVersion runs test as a subtest for every advertised version of an API.
func (c *client) eachVersion(key kmsg.Key, test func(c *client, version int16)) {
	c.Helper()
	for version := servedAPIs[key].Min; version <= newest(key); version++ {
		c.subtest(fmt.Sprint("v", version), func(c *client) { test(c, version) })
	}
}

func apiVersionsRequest(version int16) *kmsg.ApiVersionsRequest {
	return &kmsg.ApiVersionsRequest{Version: version, ClientSoftwareName: "test", ClientSoftwareVersion: "1.0", NodeID: -1}
}

// wantUsable checks that the broker still answers on the connection.
func (c *client) wantUsable() {
	c.Helper()
	c.wantCode("ApiVersions", call(c, apiVersionsRequest(0)).ErrorCode, nil)
}

// From v3 this also shows that the answer's header has no tag section, since the client reads none.
func TestApiVersionsAdvertisesKafkasRangesAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.ApiVersions, func(c *client, version int16) {
			resp := call(c, apiVersionsRequest(version))
			c.mustSucceed("ApiVersions", resp.ErrorCode)
			served := map[kmsg.Key]versionRange{}
			for _, api := range resp.ApiKeys {
				key, got := kmsg.Key(api.ApiKey), versionRange{api.MinVersion, api.MaxVersion}
				if want, ok := otherAPIs[key]; ok {
					equal(c, "versions of "+key.Name(), got, want)
				} else {
					served[key] = got
				}
			}
			equal(c, "advertised versions", served, servedAPIs)
		})
	})
}

func TestApiVersionsFromTheFutureIsAnsweredInTheOldestLayout(t *testing.T) {
	standard.run(t, func(c *client) {
		c.write(c.frame(apiVersionsRequest(127)))
		var resp kmsg.ApiVersionsResponse
		c.receive(c.correlationID, &resp)
		c.wantCode("ApiVersions", resp.ErrorCode, kerr.UnsupportedVersion)
		equal(c, "ranges", resp.ApiKeys, []kmsg.ApiVersionsResponseApiKey{{ApiKey: 18, MaxVersion: newest(kmsg.ApiVersions)}})
		c.wantUsable()
	})
}

func TestApiVersionsChecksTheSoftwareNameAndVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		for _, bad := range []string{"", "two words", "-dash", "under_score"} {
			req := apiVersionsRequest(3)
			req.ClientSoftwareName = bad
			c.wantCode("name "+bad, call(c, req).ErrorCode, kerr.InvalidRequest)
			req = apiVersionsRequest(3)
			req.ClientSoftwareVersion = bad
			c.wantCode("version "+bad, call(c, req).ErrorCode, kerr.InvalidRequest)
		}
	})
}

func TestApiVersionsChecksWhomTheClientMeantToReach(t *testing.T) {
	standard.run(t, func(c *client) {
		for name, test := range map[string]struct {
			cluster *string
			node    int32
			want    *kerr.Error
		}{
			"this node":       {&c.cluster.ID, nodeID, nil},
			"another node":    {&c.cluster.ID, nodeID + 1, kerr.RebootstrapRequired},
			"another cluster": {new("other"), nodeID, kerr.RebootstrapRequired},
			"only a cluster":  {&c.cluster.ID, -1, kerr.InvalidRequest},
			"only a node":     {nil, nodeID, kerr.InvalidRequest},
		} {
			req := apiVersionsRequest(5)
			req.ClusterID, req.NodeID = test.cluster, test.node
			c.wantCode(name, call(c.another(), req).ErrorCode, test.want)
		}
	})
}
