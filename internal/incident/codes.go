package incident

import "github.com/twmb/franz-go/pkg/kerr"

// Advice says what to do about an error code. It is "" for those that healthy clients meet,
// and for those whose cause is found in another way, as a denial's is. Brokers keep neither.
func Advice(code int16) string {
	switch kerr.TypedErrorForCode(code) {
	case kerr.UnknownTopicOrPartition:
		return "Check the topic's name in the client, or create the topic."
	case kerr.InvalidTopicException:
		return "A topic's name has up to 249 letters, digits, dots, dashes and underscores, and clients may not write to internal topics."
	case kerr.MessageTooLarge, kerr.RecordListTooLarge:
		return "Send smaller records or batches, compress them, or raise the topic's max.message.bytes, which its segment.bytes must exceed."
	case kerr.CorruptMessage, kerr.InvalidRecord:
		return "The broker refuses the producer's batches. A compacted topic needs a key in each record; otherwise read the producer's own error."
	case kerr.InvalidTimestamp:
		return "Check the producer's clock and its records' timestamps, or widen the topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms."
	case kerr.InvalidRequiredAcks:
		return "Set the producer's acks to all, 1 or 0."
	case kerr.UnsupportedCompressionType, kerr.UnsupportedForMessageFormat:
		return "The client is too old for the records' format or compression. Upgrade it."
	case kerr.KafkaStorageError:
		return "A disk has failed or is full. The broker's log names the folder."
	case kerr.CoordinatorNotAvailable:
		return "The coordinators' internal topic is missing or cannot be written. Check that offsets.topic.replication.factor " +
			"and transaction.state.log.replication.factor do not exceed the number of brokers."
	case kerr.ProducerFenced, kerr.InvalidProducerEpoch:
		return "Two producers share a transactional.id, or transactions outlast transaction.timeout.ms. Give each producer its own id, or a longer timeout."
	case kerr.InvalidTransactionTimeout:
		return "Lower the producer's transaction.timeout.ms, or raise the broker's transaction.max.timeout.ms."
	case kerr.InvalidSessionTimeout:
		return "Set the consumer's session.timeout.ms between the broker's group.min.session.timeout.ms and group.max.session.timeout.ms."
	case kerr.InconsistentGroupProtocol, kerr.UnsupportedAssignor:
		return "The members of a group need a partition.assignment.strategy in common, or a group.remote.assignor that the broker has. " +
			"Other kinds of application need a group.id of their own."
	case kerr.GroupMaxSizeReached:
		return "Run fewer members, or raise the broker's group.max.size, group.consumer.max.size or group.share.max.size."
	case kerr.FencedInstanceID, kerr.UnreleasedInstanceID:
		return "Two consumers share a group.instance.id. Give each its own."
	case kerr.InvalidGroupID:
		return "Set the consumer's group.id."
	case kerr.OffsetMetadataTooLarge:
		return "Commit less metadata with each offset, or raise the broker's offset.metadata.max.bytes."
	case kerr.InvalidReplicationFactor:
		return "Ask for no more replicas than there are live brokers."
	}
	return ""
}
