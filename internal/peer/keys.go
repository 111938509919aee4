package peer

import "github.com/twmb/franz-go/pkg/kmsg"

// The API keys of Klamm's own messages lie far above Kafka's.
const (
	keyReplicaReport int16 = 10000 + iota
	keyHello
	keyRaft
	keyFollow
	keyForward
	keyCatchUp
	keyToken
	keyLogEnds
)

// Requests returns a constructor for each of Klamm's own messages that arrive
// on a controller listener.
func Requests() []func() kmsg.Request {
	return []func() kmsg.Request{
		func() kmsg.Request { return new(HelloRequest) },
		func() kmsg.Request { return new(RaftRequest) },
		func() kmsg.Request { return new(FollowRequest) },
		func() kmsg.Request { return new(ForwardRequest) },
	}
}
