package clients

import (
	"fmt"
	"testing"
)

// confluentKafka is the Python client, which brings a current librdkafka where kcat has the system's.
func confluentKafka(t *testing.T, protocol groupProtocol) program {
	l := python(t, "with_confluent.py")
	return program{
		launcher: l,
		producer: func(to topic, codec codec) []string { return l.line("produce", to, librdkafkaProducer(codec)...) },
		consumer: func(from topic, group string) []string {
			return append(l.line("consume", from, librdkafkaConsumer(from, protocol)...), "group.id="+group)
		},
	}
}

func librdkafkaProducer(codec codec) []string {
	return []string{"enable.idempotence=true", "compression.codec=" + codec.String(), fmt.Sprint("message.max.bytes=", maxMessageBytes)}
}

func librdkafkaConsumer(from topic, protocol groupProtocol) []string {
	return append(protocol.memberSettings(), from.isolation(),
		"queued.min.messages=1000000", // librdkafka pauses for a second whenever this queue fills.
		fmt.Sprint("fetch.wait.max.ms=", fetchWait.Milliseconds()))
}
