package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// keepLastMentions is for the requests that Kafka reads into a map by partition: of
// several entries for one, only the last is acted on and answered.
func keepLastMentions(req kmsg.Request) {
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		if len(req.Topics) == 1 && len(req.Topics[0].Partitions) == 1 {
			return
		}
		type named struct {
			namedPartition
			topicID [16]byte
		}
		seen := map[named]bool{}
		for i, t := range slices.Backward(req.Topics) {
			keepLast(seen, &req.Topics[i].Partitions,
				func(p kmsg.ProduceRequestTopicPartition) named {
					return named{namedPartition{t.Topic, p.Partition}, t.TopicID}
				})
		}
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
