package peer

// The API keys of Klamm's own messages lie far above Kafka's.
const (
	keyReplicaReport int16 = 10000 + iota
)
