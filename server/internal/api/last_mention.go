package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

// keepLastMentions is for the requests that Kafka reads into a map by partition: of
// several entries for one, only the last is acted on and answered.
func keepLastMentions(req kmsg.Request) {
	switch req := req.(type) {
	case *kmsg.DeleteRecordsRequest:
		seen := map[namedPartition]bool{}
		for i, t := range slices.Backward(req.Topics) {
			keepLast(seen, &req.Topics[i].Partitions,
				func(p kmsg.DeleteRecordsRequestTopicPartition) namedPartition {
					return namedPartition{t.Topic, p.Partition}
				})
		}
	case *kmsg.AlterReplicaLogDirsRequest:
		seen := map[namedPartition]bool{}
		for _, dir := range slices.Backward(req.Dirs) {
			for i, t := range slices.Backward(dir.Topics) {
				keepLast(seen, &dir.Topics[i].Partitions, func(index int32) namedPartition { return namedPartition{t.Topic, index} })
			}
		}
	}
}

// keepLast drops the entries whose key is in seen or comes again later, and adds the others to seen.
func keepLast[E any, K comparable](seen map[K]bool, entries *[]E, key func(E) K) {
	list := *entries
	first := len(list)
	for _, entry := range slices.Backward(list) {
		if k := key(entry); !seen[k] {
			seen[k] = true
			first--
			list[first] = entry
		}
	}
	*entries = list[first:]
}

// keepOneBatchEach leaves a Produce with one entry for each partition. That is the last
// malformed one, whose fault Kafka reports wherever it stands, or else the last.
func keepOneBatchEach(req *kmsg.ProduceRequest) {
	if len(req.Topics) == 1 && len(req.Topics[0].Partitions) == 1 {
		return
	}
	type named struct {
		namedPartition
		topicID [16]byte
	}
	malformed := func(records []byte) bool {
		_, err := wire.CheckProduced(records, req.Version)
		return err != nil
	}
	kept := map[named]*kmsg.ProduceRequestTopicPartition{}
	for i, t := range slices.Backward(req.Topics) {
		first := len(t.Partitions)
		for _, p := range slices.Backward(t.Partitions) {
			key := named{namedPartition{t.Topic, p.Partition}, t.TopicID}
			if later := kept[key]; later == nil {
				first--
				t.Partitions[first], kept[key] = p, &t.Partitions[first]
			} else if malformed(p.Records) && !malformed(later.Records) {
				later.Records = p.Records
			}
		}
		req.Topics[i].Partitions = t.Partitions[first:]
	}
}
