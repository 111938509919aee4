package config

var transactionSettings = []setting{
	{name: "transaction.max.timeout.ms", kind: integer, def: "900000", limit: atLeast(1),
		doc: "Longest transaction timeout that a producer may ask for."},
	{name: "transactional.id.expiration.ms", kind: integer, def: "604800000", limit: atLeast(1),
		doc: "How long an unused transactional id is remembered."},
	{name: "transaction.partition.verification.enable", kind: boolean, def: "true", traits: dynamic,
		doc: "Refuses a write to a partition that a producer of the older protocol has not added to its transaction."},
	{name: "transaction.state.log.num.partitions", kind: integer, def: "50", limit: internalPartitions,
		doc: "Partitions that __transaction_state is created with."},
	{name: "transaction.state.log.replication.factor", kind: short, def: "3", limit: atLeast(1),
		doc: "Replicas that __transaction_state is created with; if unset, fewer in a smaller cluster."},
	{name: "transaction.state.log.min.isr", kind: integer, def: "2", limit: atLeast(1),
		doc: "The min.insync.replicas that __transaction_state is created with; if unset, at most its replicas."},
	{name: "transaction.state.log.segment.bytes", kind: integer, def: "104857600", limit: segmentSize,
		doc: "Segment size that __transaction_state is created with."},
}

func (b *Broker) readTransactions() {
	get := b.layers.get
	b.TransactionMaxTimeout = get("transaction.max.timeout.ms").millis()
	b.TransactionalIDExpiration = get("transactional.id.expiration.ms").millis()
	b.TransactionPartitionVerification = get("transaction.partition.verification.enable").bool()
	b.TransactionsTopicPartitions = get("transaction.state.log.num.partitions").int()
	b.TransactionsTopicReplicationFactor = b.layers.ifGiven("transaction.state.log.replication.factor")
	b.TransactionsTopicMinISR = b.layers.ifGiven("transaction.state.log.min.isr")
	b.TransactionsTopicSegmentBytes = get("transaction.state.log.segment.bytes").int()
}
