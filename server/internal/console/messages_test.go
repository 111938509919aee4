package console_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
)

// write gives the topic "t" the numbers from first up to end, as values and as times, spread over partitions.
func (s site) write(cl *kgo.Client, first, end, partitions, padding int) {
	s.t.Helper()
	var records []*kgo.Record
	for i := first; i < end; i++ {
		value := fmt.Sprint(i, " ", strings.Repeat("x", padding))
		records = append(records, &kgo.Record{Topic: "t", Partition: int32(i % partitions), Timestamp: time.UnixMilli(future + int64(i)), Value: []byte(value)})
	}
	must.OK(s.t, cl.ProduceSync(s.context(), records...).FirstErr())
}

// future is a time that retention leaves alone, and a broker accepts with the setting in anyTime.
const future = 4_000_000_000_000

func anyTime() map[string]string {
	return map[string]string{"log.message.timestamp.after.max.ms": "9223372036854775807"}
}

// numbers counts from first to last, up or down.
func numbers(first, last, step int) (values []string) {
	for i := first; i != last+step; i += step {
		values = append(values, strconv.Itoa(i))
	}
	return values
}

func (s site) wantAll(fields string, want []string) []reading {
	s.t.Helper()
	got, pages := s.readAll(fields)
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", fields, diff)
	}
	return pages
}

func TestPagesHaveEachMessageOnceAndInOrder(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 4)
	s.write(s.client(), 0, 330, 3, 0)
	for fields, want := range map[string][]string{
		`"from":"oldest"`:                                  numbers(0, 329, 1),
		`"from":"newest"`:                                  numbers(329, 0, -1),
		`"from":"newest","partition":1`:                    numbers(328, 1, -3),
		`"from":"newest","partition":3`:                    nil,
		`"from":"offset","at":"100"`:                       numbers(300, 329, 1),
		`"from":"offset","at":"9007199254740993"`:          nil,
		fmt.Sprintf(`"from":"time","at":"%d"`, future+200): numbers(200, 329, 1),
		fmt.Sprintf(`"from":"time","at":"%d"`, future+999): nil,
		`"from":"newest","search":"11 "`:                   {"311", "211", "111", "11"},
	} {
		s.wantAll(fields, want)
	}
}

func TestPageReadsOnlyWhatItsOrderNeeds(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 8)
	cl := s.client()
	s.write(cl, 0, 400, 8, 200_000) // A page from each partition would pass the limit of bytes.
	s.write(cl, 400, 450, 1, 200_000)
	if page := s.read(`"from":"newest"`); !slices.Equal(page.values(), numbers(449, 400, -1)) || page.StoppedBy != "" {
		t.Errorf("the page has %v, and was stopped by %q after %d bytes", page.values(), page.StoppedBy, page.ScannedBytes)
	}
}

func TestLogTrimmedInsideABatchStartsThere(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 1)
	cl := s.client()
	s.write(cl, 0, 120, 1, 0)
	first := s.read(`"from":"oldest"`)
	var trim kadm.Offsets
	trim.AddOffset("t", 0, 65, -1)
	trimmed, err := kadm.NewClient(cl).DeleteRecords(s.context(), trim)
	must.OK(t, err)
	must.OK(t, trimmed.Error())
	s.wantAll(`"from":"newest"`, numbers(119, 65, -1))
	s.wantAll(`"from":"offset","at":"3"`, numbers(65, 119, 1))
	if next := s.read(`"from":"oldest"` + s.field("rest", first.Rest)); !slices.Equal(next.values(), numbers(65, 114, 1)) {
		t.Errorf("the second page has %v", next.values())
	}
	s.want("GET message?topic=t&partition=0&offset=64", "", http.StatusNotFound)
}

func TestSearchPausesAtItsLimitAndGoesOn(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 1)
	s.write(s.client(), 0, 80, 1, 900_000)
	pages := s.wantAll(`"from":"oldest","search":"9 X"`, numbers(9, 79, 10))
	scanned := 0
	for _, page := range pages {
		scanned += page.Scanned
	}
	if pages[0].StoppedBy == "" || scanned != 80 {
		t.Errorf("the first page was stopped by %q, and all scanned %d offsets; want a limit, and 80", pages[0].StoppedBy, scanned)
	}
}

func TestBatchesLargerThanAFetchAreReadBackwards(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 1)
	cl := s.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	s.write(cl, 0, 5, 1, 900_000)
	s.write(cl, 5, 200, 1, 0)
	s.write(cl, 200, 203, 1, 900_000)
	s.wantAll(`"from":"newest"`, numbers(202, 0, -1))
}

func TestBatchThatInflatesTooFarIsLeftOutWithANote(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 1)
	cl := s.client(kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(40<<20))
	s.write(cl, 0, 1, 1, 0)
	s.write(cl, 1, 2, 1, 33<<20)
	s.write(cl, 2, 3, 1, 0)
	for fields, want := range map[string][]string{`"from":"oldest"`: {"0", "2"}, `"from":"newest"`: {"2", "0"}} {
		noted := func(page reading) bool {
			return strings.Contains(fmt.Sprint(page.Notes), "Offsets 1 to 1 of partition 0")
		}
		if pages := s.wantAll(fields, want); !slices.ContainsFunc(pages, noted) {
			t.Errorf("%s: no note names the batch: %+v", fields, pages)
		}
	}
}

func TestBatchOfTooManyRecordsOrHeadersIsLeftOutWithANote(t *testing.T) {
	for name, crowd := range map[string]struct {
		codec            kgo.CompressionCodec
		records, headers int
	}{
		"records":            {kgo.NoCompression(), 200_001, 0},
		"compressed records": {kgo.Lz4Compression(), 200_001, 0},
		"headers":            {kgo.NoCompression(), 1, 800_000},
		"compressed headers": {kgo.Lz4Compression(), 1, 800_000},
	} {
		t.Run(name, func(t *testing.T) {
			settings := anyTime()
			settings["message.max.bytes"] = "8000000"
			s := start(t, 1, settings)
			s.createTopic("t", 1)
			plain := s.client()
			s.write(plain, 0, 1, 1, 0)
			cl := s.client(kgo.ProducerBatchCompression(crowd.codec), kgo.ProducerBatchMaxBytes(8_000_000),
				kgo.ManualFlushing(), kgo.MaxBufferedRecords(crowd.records))
			for range crowd.records {
				cl.Produce(t.Context(), &kgo.Record{Topic: "t", Headers: make([]kgo.RecordHeader, crowd.headers)}, nil)
			}
			must.OK(t, cl.Flush(s.context()))
			s.write(plain, 2, 3, 1, 0)

			note := fmt.Sprintf("Offsets 1 to %d of partition 0 are left out", crowd.records)
			s.want("GET message?topic=t&partition=0&offset=1", "", http.StatusUnprocessableEntity, note)
			s.want("POST messages", `{"topic":"t","from":"oldest"}`, http.StatusOK, note)
			s.wantAll(`"from":"oldest"`, []string{"0", "2"})
			s.wantAll(`"from":"newest"`, []string{"2", "0"})
		})
	}
}

func TestTailHasOnlyWhatIsNewAndSkipsToKeepUp(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 2)
	cl := s.client()
	s.write(cl, 0, 10, 2, 0)
	last := s.read(`"from":"newest"`)
	for _, step := range []struct {
		first, end int
		want       []string
		skips      bool
	}{{10, 10, nil, false}, {10, 13, numbers(12, 10, -1), false}, {13, 200, numbers(199, 150, -1), true}, {200, 200, nil, false}} {
		s.write(cl, step.first, step.end, 2, 0)
		last = s.read(`"from":"newest"` + s.field("after", last.Bounds))
		if !slices.Equal(last.values(), step.want) || len(last.Rest) > 0 != step.skips {
			t.Errorf("after writing up to %d the tail has %v and skips %s", step.end, last.values(), last.Rest)
		}
	}
}

func TestTailStartsOverOnAnotherLog(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 1)
	s.write(s.client(), 0, 2, 1, 0)
	old := s.read(`"from":"newest"`)
	s.want("DELETE topic?name=t", "", http.StatusOK)
	s.createTopic("t", 1)
	s.write(s.client(), 10, 13, 1, 0)
	for _, cursor := range []string{
		fmt.Sprintf(`,"topic_id":%q`, old.TopicID) + s.field("after", old.Bounds),
		`,"after":[{"partition":0,"start":"0","end":"4"}]`,
	} {
		if tail := s.read(`"from":"newest"` + cursor); !tail.Anew || !slices.Equal(tail.values(), numbers(12, 10, -1)) {
			t.Errorf("%s: the tail has %v, and anew is %v", cursor, tail.values(), tail.Anew)
		}
	}
}

func TestTailComesBackToWhatItCouldNotRead(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 1)
	before := s.read(`"from":"newest"`)
	s.write(s.client(), 0, 3, 1, 50_000)
	const quota = `{"entity":{"client-id":null},"key":"consumer_byte_rate","value":`
	s.want("PUT quotas", quota+"1}", http.StatusOK)
	s.read(`"from":"oldest"`) // This uses up the quota for hours, so that the next fetch comes back empty.
	failed := s.read(`"from":"newest"` + s.field("after", before.Bounds))
	if len(failed.Notes) != 1 || len(failed.Rest) > 0 {
		t.Fatalf("the reading is %+v, want a note and nothing skipped", failed)
	}
	s.want("PUT quotas", quota+"null}", http.StatusOK)
	if tail := s.read(`"from":"newest"` + s.field("after", failed.Bounds)); !slices.Equal(tail.values(), numbers(2, 0, -1)) {
		t.Errorf("the tail has %v", tail.values())
	}
}

func TestCommittedOnlyHidesAbortedAndOpenTransactions(t *testing.T) {
	s := start(t, 1, anyTime())
	s.createTopic("t", 1)
	cl := s.client(kgo.TransactionalID("x"))
	for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		must.OK(t, cl.BeginTransaction())
		s.write(cl, i, i+1, 1, 0)
		must.OK(t, cl.EndTransaction(s.context(), end))
	}
	must.OK(t, cl.BeginTransaction())
	s.write(cl, 3, 4, 1, 0) // which also waits for the markers of the others
	s.wantAll(`"from":"oldest"`, numbers(0, 3, 1))
	s.wantAll(`"from":"oldest","committed":true`, []string{"0", "2"})
	s.wantAll(`"from":"newest","committed":true`, []string{"2", "0"})
	s.want("GET message?topic=t&partition=0&offset=1", "", http.StatusNotFound, "no message at offset 1")
	s.want("GET transactions", "", http.StatusOK, `"state":"Ongoing"`, `"first_offset":6`, `"id":"x","hanging":false`)
}

func TestProducedMessageComesBackWhole(t *testing.T) {
	s := start(t, 1, nil)
	s.createTopic("t", 3)
	const rest = `"key":{"base64":"/wA="},"value":null,"headers":[{"key":"Trace","value":""},{"key":"Trace","value":null}]`
	s.want("POST produce", `{"topic":"t","partition":2,`+rest+`}`, http.StatusOK, `{"partition":2,"offset":0}`)
	s.want("GET message?topic=t&partition=2&offset=0", "", http.StatusOK, rest)
	s.want("POST messages", `{"topic":"t","from":"oldest","search":"tRACE"}`, http.StatusOK, `"offset":0`, `"bytes":12`)

	long := "a" + string(bytes.Repeat([]byte("é"), 1000))
	s.want("POST produce", `{"topic":"t","partition":0,"value":"`+long+`"}`, http.StatusOK)
	s.want("POST messages", `{"topic":"t","from":"oldest","partition":0}`, http.StatusOK, `"value":"`+long[:299]+`"`, `"bytes":2001`)
	s.want("GET message?topic=t&partition=0&offset=0", "", http.StatusOK, long)
}

func TestOtherPartitionsAreReadWhileOneIsOffline(t *testing.T) {
	settings := anyTime()
	settings["dev.mode"] = "true"
	settings["broker.heartbeat.interval.ms"] = "20000" // On a busy machine too, a change then waits for every broker, and none is fenced.
	s := start(t, 3, settings)
	s.createTopic("t", 3)
	s.write(s.client(), 0, 9, 3, 0)
	before := s.read(`"from":"newest"`)
	stopped, err := http.Post(s.broker.URL()+"/api/dev/stop-broker", "application/json", strings.NewReader(`{"broker":3}`))
	must.OK(t, err)
	must.OK(t, stopped.Body.Close())

	s.want("GET topics", "", http.StatusOK, `"offline":1,"messages":null`)
	if page := s.read(`"from":"oldest"`); len(page.Messages) != 6 || len(page.Notes) != 1 || !strings.Contains(page.Notes[0], "no leader") {
		t.Errorf("the page is %+v, want 6 messages and a note", page)
	}
	if tail := s.read(`"from":"newest"` + s.field("after", before.Bounds)); len(tail.Messages) > 0 || !cmp.Equal(tail.Bounds, before.Bounds) {
		t.Errorf("the tail has %v and goes on from %s, want nothing and %s", tail.values(), tail.Bounds, before.Bounds)
	}
}
