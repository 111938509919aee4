package tools

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestConsoleProducerAndConsumer(t *testing.T) {
	onShared(t, func(o *operator) {
		o.createTopic("chat", []int32{2, 3, 1})
		o.runAsIs(consoleProducer, "lang:de\tanna\tgrüß dich\nlang:en\tben\thello\n", o.bootstrap()+
			"--topic chat --compression-codec zstd --reader-property parse.key=true --reader-property parse.headers=true "+
			"--request-timeout-ms 60000") // By default it gives up after a few seconds.
		o.awaitOffsets(o.admin.ListEndOffsets, "chat", 2)
		var stored []string
		for _, r := range o.read("chat", 2) {
			stored = append(stored, fmt.Sprintf("%s %s %s", r.Headers, r.Key, r.Value))
		}
		if want := []string{"[{lang de}] anna grüß dich", "[{lang en}] ben hello"}; !slices.Equal(stored, want) {
			o.Errorf("the topic holds %q, want %q", stored, want)
		}

		const show = "--formatter-property print.key=true --formatter-property print.offset=true --formatter-property print.headers=true"
		o.run(consoleConsumer, "--topic chat --from-beginning --group listeners --max-messages 2 %s", show).
			is("Offset:0 lang:de anna grüß dich", "Offset:1 lang:en ben hello")
		o.awaitCommits("listeners", "chat:0:2")
		o.fill("chat", 1)
		o.run(consoleConsumer, "--topic chat --group listeners --max-messages 1 --command-property group.protocol=consumer").is("0-0")
		o.awaitCommits("listeners", "chat:0:3")
		o.run(consoleConsumer, "--topic chat --partition 0 --offset 1 --max-messages 1").is("hello")
	})
}

func TestPerfTestsMoveEveryRecord(t *testing.T) {
	onShared(t, func(o *operator) {
		const count, size = 20480, 512
		o.createTopic("perf", []int32{3, 1, 2})
		o.run(producerPerfTest, "--topic perf --num-records %d --record-size %d --throughput -1", count, size).
			has("%d records sent, … ms 99.9th.", count)
		o.awaitOffsets(o.admin.ListEndOffsets, "perf", count)
		if slices.ContainsFunc(o.read("perf", count), func(r *kgo.Record) bool {
			return len(r.Value) != size || strings.Trim(string(r.Value), "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != ""
		}) {
			o.Errorf("a record is not %d capital letters", size)
		}
		o.run(consumerPerfTest, "--topic perf --group perf --num-records %d --timeout %d", count, patience.Milliseconds()).
			has("…, 10.0000, …, %d, …", count)
		o.awaitCommits("perf", fmt.Sprint("perf:0:", count))
	})
}
