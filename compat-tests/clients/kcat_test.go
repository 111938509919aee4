package clients

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

func kcat(t *testing.T) namedClient {
	_, err := exec.LookPath("kcat")
	must.OK(t, err)
	p := program{
		producer: func(to topic, codec codec) []string { return kcatProducer(to, librdkafkaProducer(codec)...) },
		consumer: func(from topic, group string) []string {
			// Without -E, kcat exits when its only broker goes away.
			return kcatLine(from, librdkafkaConsumer(from, classicProtocol), "-G", group, "-E", "-f", `%p\t%o\t%k\t%s\n`, from.name)
		},
	}
	return namedClient{
		name: "kcat", producer: p, consumer: p, protocol: classicProtocol, codecs: codecCount,
		openTransactor: func(t *testing.T, to topic, id string) transactor {
			return &kcatTransactor{t: t, line: kcatProducer(to, "transactional.id="+id)}
		},
	}
}

func kcatLine(of topic, settings []string, args ...string) []string {
	line := []string{"kcat", "-F", os.DevNull, "-b", strings.Join(of.brokers, ","), "-m", fmt.Sprint(patience.Seconds())}
	for _, setting := range settings {
		line = append(line, "-X", setting)
	}
	return append(line, args...)
}

func kcatProducer(to topic, settings ...string) []string {
	return kcatLine(to, settings, "-P", "-t", to.name, "-K", `\t`)
}

// A kcatTransactor runs kcat once for each transaction, which commits at the end of its input and
// aborts on a signal. It has no way to send a position.
type kcatTransactor struct {
	t    *testing.T
	line []string

	input  *os.File
	signal context.CancelFunc
	ended  chan error
}

func (k *kcatTransactor) write(values []string, _ position) error {
	stdin, input, err := os.Pipe()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(k.t.Context())
	ended := make(chan error, 1)
	k.input, k.signal, k.ended = input, cancel, ended
	go func() { ended <- errors.Join(run(ctx, k.line, stdin, nil), stdin.Close()) }()
	lines := strings.Join(each(values, func(v string) string { return v + "\t" + v + "\n" }), "")
	// kcat reads in whole blocks, and skips empty lines.
	_, err = input.WriteString(lines + strings.Repeat("\n", 4096))
	return err
}

func (k *kcatTransactor) commit() error { return errors.Join(k.input.Close(), <-k.ended) }

func (k *kcatTransactor) abort() error {
	k.signal()
	// It sees the signal only between two reads.
	for {
		select {
		case err := <-k.ended:
			if errors.Is(err, context.Canceled) {
				err = nil
			}
			return errors.Join(err, k.input.Close())
		case <-time.After(50 * time.Millisecond):
			_, _ = k.input.WriteString(strings.Repeat("\n", 4096))
		}
	}
}

// This is all that kcat has of an admin.
func TestKcatListsMetadataAndFindsOffsets(t *testing.T) {
	onOneAndThree(t, func(t *testing.T, cluster *broker.Cluster) {
		listed := createTopic(t, cluster, "listed", partitions)
		witness := newClient(t, listed.brokers, kgo.RecordPartitioner(kgo.ManualPartitioner()))
		placements := awaitPlacements(t, witness, listed, partitions)
		var output bytes.Buffer
		must.OK(t, run(expect.Within(t, patience), kcatLine(listed, nil, "-L", "-J", "-t", listed.name), nil, &output))
		if got, want := parseKcatMetadata(t, output.Bytes()), slices.Sorted(slices.Values(append(placements, brokerList(cluster)...))); !slices.Equal(got, want) {
			t.Errorf("kcat lists %q, want %q", got, want)
		}

		start := time.Now().Add(-time.Hour)
		for minute := range time.Duration(10) {
			r := &kgo.Record{Topic: listed.name, Partition: 2, Timestamp: start.Add(minute * time.Minute)}
			must.OK(t, witness.ProduceSync(expect.Within(t, patience), r).FirstErr())
		}
		output.Reset()
		query := fmt.Sprint(listed.name, ":2:", start.Add(270*time.Second).UnixMilli())
		must.OK(t, run(expect.Within(t, patience), kcatLine(listed, nil, "-Q", "-t", query), nil, &output))
		if got, want := output.String(), "listed [2] offset 5\n"; got != want {
			t.Errorf("kcat finds %q, want %q", got, want)
		}
	})
}

// parseKcatMetadata returns the brokers and the placements, sorted.
func parseKcatMetadata(t *testing.T, output []byte) (facts []string) {
	type node struct {
		ID   int32
		Name string
	}
	var metadata struct {
		Brokers []node
		Topics  []struct {
			Partitions []struct {
				Partition, Leader int32
				Replicas          []node
			}
		}
	}
	must.OK(t, json.Unmarshal(output, &metadata))
	for _, b := range metadata.Brokers {
		facts = append(facts, fmt.Sprintf("%d@%s", b.ID, b.Name))
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			facts = append(facts, placement(p.Partition, p.Leader, each(p.Replicas, func(n node) int32 { return n.ID })))
		}
	}
	return slices.Sorted(slices.Values(facts))
}
