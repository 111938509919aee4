package clients

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

func kcat(t *testing.T) program {
	path, err := exec.LookPath("kcat")
	must(t, err)
	line := func(to topic, settings []string, args ...string) []string {
		line := []string{path, "-F", os.DevNull, "-b", strings.Join(to.brokers, ","), "-m", fmt.Sprint(patience.Seconds())}
		for _, setting := range settings {
			line = append(line, "-X", setting)
		}
		return append(line, args...)
	}
	return program{
		producer: func(to topic, codec codec) []string {
			return line(to, librdkafkaProducer(codec), "-P", "-t", to.name, "-K", `\t`)
		},
		consumer: func(from topic, group string) []string {
			// Without -E, kcat exits when its only broker goes away.
			return line(from, librdkafkaConsumer(classicProtocol), "-G", group, "-E", "-f", `%p\t%o\t%k\t%s\n`, from.name)
		},
	}
}

// confluentKafka is the Python client, which brings a current librdkafka where kcat has the system's.
func confluentKafka(t *testing.T, protocol groupProtocol) program {
	python, err := broker.Python(t.Context())
	must(t, err)
	base := func(mode string, to topic) []string {
		return []string{python, "testdata/client.py", mode, to.name, "bootstrap.servers=" + strings.Join(to.brokers, ",")}
	}
	return program{
		producer: func(to topic, codec codec) []string {
			return append(base("produce", to), librdkafkaProducer(codec)...)
		},
		consumer: func(from topic, group string) []string {
			return slices.Concat(base("consume", from), librdkafkaConsumer(protocol), []string{"group.id=" + group})
		},
	}
}

func librdkafkaProducer(codec codec) []string {
	return []string{"enable.idempotence=true", "compression.codec=" + codec.String(), fmt.Sprint("message.max.bytes=", maxMessageBytes)}
}

func librdkafkaConsumer(protocol groupProtocol) []string {
	return append(protocol.memberSettings(),
		"queued.min.messages=1000000", // librdkafka pauses for a second whenever this queue fills.
		fmt.Sprint("fetch.wait.max.ms=", fetchWait.Milliseconds()))
}
