package doctor_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/doctor"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestPartitionsThatMissABroker(t *testing.T) {
	t.Parallel()
	shared := map[string]string{"controller.listener.names": "CONTROLLER"}
	first := start(t, shared, map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0,CONTROLLER://127.0.0.1:0"})
	second := startServer(t, shared, map[string]string{"node.id": "2", "process.roles": "broker", "controller.quorum.voters": "1@" + first["CONTROLLER"]})
	cl := connect(t, first["PLAINTEXT"])
	topic := func(name, minISR string, replicas ...int32) kmsg.CreateTopicsRequestTopic {
		return kmsg.CreateTopicsRequestTopic{
			Topic: name, NumPartitions: -1, ReplicationFactor: -1,
			ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
			Configs:           []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: &minISR}},
		}
	}
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = append(create.Topics, topic("strict", "2", 1, 2), topic("lenient", "1", 1, 2), topic("single", "2", 1), topic("lost", "1", 2), topic("__own", "1", 2))
	for _, created := range must.Get(create.RequestWith(bounded(t), cl))(t).Topics {
		must.OK(t, kerr.ErrorForCode(created.ErrorCode))
	}
	expectNothing(t, cl)

	must.OK(t, second.Close())
	await(t, cl, doctor.UnderMinISR, "1 partition without broker 2", ": strict/0 (1 of 2).")
	await(t, cl, doctor.OfflinePartition, "2 partitions on broker 2", ": lost/0, __own/0.")
}
