package protocol

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

func (c *client) controllerAddr() string { return c.cluster.Nodes()[0].Advertised(broker.Controller) }

// atController opens a connection to the controller listener.
func (c *client) atController() *client {
	c.Helper()
	return dialAt(c.T, c.cluster, c.controllerAddr())
}

func TestControllerListenerAdvertisesKafkasAdminAPIs(t *testing.T) {
	// Kafka's nodes speak these among themselves, and Klamm's have their own messages.
	betweenNodes := []int16{1, 52, 53, 54, 56, 58, 59, 62, 63, 67, 70, 73, 82}
	standard.run(t, func(c *client) {
		var keys []int16
		for _, api := range call(c.atController(), apiVersionsRequest(4)).ApiKeys {
			if !slices.Contains(betweenNodes, api.ApiKey) {
				keys = append(keys, api.ApiKey)
				equal(c, "versions of "+kmsg.NameForKey(api.ApiKey), versionRange{api.MinVersion, api.MaxVersion}, servedAPIs[kmsg.Key(api.ApiKey)])
			}
		}
		equal(c, "APIs", keys, []int16{17, 18, 19, 20, 29, 30, 31, 32, 33, 36, 37, 38, 39, 40, 41, 43, 44, 45, 46, 49, 50, 51, 55, 57, 60, 64, 80, 81, 94})
	})
}

func TestControllerListenerDescribesOnlyControllers(t *testing.T) {
	standard.run(t, func(c *client) {
		c = c.atController()
		describe := func(version int16, endpointType int8) *kmsg.DescribeClusterResponse {
			return call(c, &kmsg.DescribeClusterRequest{Version: version, EndpointType: endpointType})
		}
		c.wantCode("v0, which asks for brokers", describe(0, 1).ErrorCode, kerr.InvalidRequest)
		for _, version := range []int16{1, 2} {
			c.wantCode("brokers", describe(version, 1).ErrorCode, kerr.MismatchedEndpointType)
			c.wantCode("an unknown type", describe(version, 3).ErrorCode, kerr.UnsupportedEndpointType)
			c.eventually("the controller is listed", func() bool { return len(describe(version, 2).Brokers) > 0 })
			resp := describe(version, 2)
			node := only(c, resp.Brokers)
			equal(c, "the controller", fmt.Sprint(node.NodeID, " at ", node.Host, ":", node.Port), fmt.Sprint(nodeID, " at ", c.controllerAddr()))
			resp.Brokers = nil
			equal(c, "the answer", resp, &kmsg.DescribeClusterResponse{
				Version: version, EndpointType: 2, ClusterID: c.cluster.ID, ControllerID: nodeID, ClusterAuthorizedOperations: notAsked,
			})
		}
	})
}

func TestChangesAtTheControllerListenerReachTheBroker(t *testing.T) {
	standard.run(t, func(c *client) {
		controller, name := c.atController(), freshName()
		c.mustSucceed("CreateTopics", controller.createTopic(topicSpec(name, 1)).ErrorCode)
		of := resource{kmsg.ConfigResourceTypeTopic, name}
		c.mustSucceed("IncrementalAlterConfigs", controller.editConfigs(of, set("retention.ms=777")))
		for _, at := range []*client{c, controller} {
			at.eventually("the topic exists", func() bool { return only(at, call(at, describeConfigsRequest(4, of)).Resources).ErrorCode == 0 })
			at.waitForConfig(of, "retention.ms", setting{"777", fromTopic})
		}
		equal(c, "the controller's own id", controller.config(thisBroker(), "node.id"), setting{fmt.Sprint(nodeID), fromFile})

		quorum := call(controller, &kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{
			{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
		}})
		equal(c, "the quorum's leader", only(c, only(c, quorum.Topics).Partitions).LeaderID, nodeID)
	})
}

func TestUnregisterControllerRefusesTheActiveAndTheUnknown(t *testing.T) {
	standard.run(t, func(c *client) {
		c.wantCode("the active one", call(c, &kmsg.UnregisterControllerRequest{ControllerID: nodeID}).ErrorCode, kerr.InvalidRequest)
		c.wantCode("an unknown one", call(c, &kmsg.UnregisterControllerRequest{ControllerID: 7}).ErrorCode, kerr.ControllerIDNotRegistered)
	})
}

func TestMetadataVersionIsThatOfTheRelease(t *testing.T) {
	standard.run(t, func(c *client) {
		const feature, level = "metadata.version", 33
		// Java clients that send v3 also read it.
		resp := call(c, apiVersionsRequest(3))
		equal(c, "finalized", slices.DeleteFunc(resp.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool { return f.Name != feature }),
			[]kmsg.ApiVersionsResponseFinalizedFeature{{Name: feature, MinVersionLevel: level, MaxVersionLevel: level}})
		supported := slices.DeleteFunc(resp.SupportedFeatures, func(f kmsg.ApiVersionsResponseSupportedFeature) bool { return f.Name != feature })
		equal(c, "the highest supported", only(c, supported).MaxVersion, level)

		update := func(name string, level int16, kind int8) int16 {
			return call(c, updateFeaturesRequest(2, kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: name, MaxVersionLevel: level, UpgradeType: kind})).ErrorCode
		}
		c.wantCode("the same level", update(feature, level, 1), nil)
		c.wantCode("a later level", update(feature, level+1, 1), kerr.InvalidUpdateVersion)
		c.wantCode("a much older level", update(feature, 7, 2), kerr.InvalidUpdateVersion)
		c.wantCode("turning an unknown feature off", update("colour", 0, 2), kerr.InvalidUpdateVersion)
	})
}

func TestBadLoggerRequestIsRefusedOnBothListeners(t *testing.T) {
	standard.run(t, func(c *client) {
		loggers, others := resource{kmsg.ConfigResourceTypeBrokerLogger, fmt.Sprint(nodeID)}, resource{kmsg.ConfigResourceTypeBrokerLogger, "7"}
		for _, c := range []*client{c, c.atController()} {
			c.wantCode("describing", only(c, call(c, describeConfigsRequest(4, loggers)).Resources).ErrorCode, nil)
			c.wantCode("describing another node's", only(c, call(c, describeConfigsRequest(4, others)).Resources).ErrorCode, kerr.InvalidRequest)
			c.wantCode("another node's", c.editConfigs(others, set("root=INFO")), kerr.InvalidRequest)
			c.wantCode("an unknown logger", c.editConfigs(loggers, set("colour=INFO")), kerr.InvalidConfig)
			c.wantCode("an unknown level", c.editConfigs(loggers, set("root=LOUD")), kerr.InvalidConfig)
			c.wantCode("appending", c.editConfigs(loggers, add("root=INFO")), kerr.InvalidRequest)
		}
		c.wantCode("AlterConfigs", c.replaceConfigs(loggers, "root=INFO"), kerr.InvalidRequest)
	})
}

func TestRootLoggersLevelChanges(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		loggers := resource{kmsg.ConfigResourceTypeBrokerLogger, fmt.Sprint(nodeID)}
		before := c.config(loggers, "root").Value
		defer c.editConfigs(loggers, set("root="+before))
		c.mustSucceed("a change", c.editConfigs(loggers, set("root=WARN")))
		trial := editRequest(1, loggers, set("root=FATAL"))
		trial.ValidateOnly = true
		c.mustSucceed("a trial", only(c, call(c, trial).Resources).ErrorCode)
		c.wantCode("a removal", c.editConfigs(loggers, unset("root")), kerr.InvalidRequest)
		equal(c, "the level", c.config(loggers, "root"), setting{"WARN", kmsg.ConfigSourceDynamicBrokerLoggerConfig})
	})
}
