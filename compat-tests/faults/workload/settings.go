package workload

import "strconv"

// Settings returns the broker settings that the workloads need, beside OffsetsPartitions.
func Settings() map[string]string {
	return map[string]string{
		"transaction.state.log.num.partitions":         "3",
		"share.coordinator.state.topic.num.partitions": "3",
		"log.cleaner.backoff.ms":                       "250",
		// Shorter than the longest faults, so that some end sessions and locks.
		"group.consumer.session.timeout.ms":        "3000",
		"group.consumer.min.session.timeout.ms":    "3000",
		"group.consumer.heartbeat.interval.ms":     "300",
		"group.consumer.min.heartbeat.interval.ms": "300",
		"group.share.record.lock.duration.ms":      "2000",
		"group.share.min.record.lock.duration.ms":  "2000",
		"group.share.delivery.count.limit":         strconv.Itoa(deliveryLimit),
	}
}
