package console

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
)

// hostile would run a script if it were taken for markup, and would break an address that did not escape it.
const hostile = `"'><img src=x onerror=alert(1)><script>alert(2)</script>/../?a=b&c#%zz+é`

// The steps share a broker and a browser, and each has topics of its own.
func TestPages(t *testing.T) {
	s := serve(t, "1")
	b := openTab(t, s.URL)
	b.load("")
	for _, step := range []struct {
		name string
		run  func(*site, *tab)
	}{
		{"an inline script is refused, and this test notices", offences},
		{"empty pages say what to do", emptyPages},
		{"a topic is created, changed and deleted", topicLife},
		{"topics are filtered, sorted and paged", topicList},
		{"messages stay text, and exact", hostileMessages},
		{"messages are browsed and searched", browsing},
		{"a produced message shows in the tail", tailing},
		{"the overview has the traffic", overview},
		{"groups of each type show members and lag", groups},
		{"an open transaction is listed", transactions},
		{"a quota is set and removed", quotas},
		{"the keyboard reaches a message", keyboard},
		{"a hidden tab stops polling", hiddenTab},
		{"a single load is tried again after an error that may pass", retry},
		{"a broker that has gone is reported", brokerGone},
	} {
		if !t.Run(step.name, func(t *testing.T) {
			outer := s.tb
			s.tb, b.tb = t, t
			defer func() { s.tb, b.tb = outer, outer }()
			step.run(s, b)
		}) {
			return
		}
	}
}

func emptyPages(_ *site, b *tab) {
	b.see("main", "Overview", "Healthy", "1 of 1", "Controller", "No traffic right now")
	for _, c := range [][2]string{
		{"Topics", "klamm topic create"}, {"Groups", "No groups yet"}, {"Transactions", "No transactions"}, {"ACLs", "ACLs are off"}, {"Quotas", "No quotas"},
	} {
		b.click(c[0])
		b.see("main", c[1])
		b.see("[aria-current]", c[0])
	}
	b.click("Why is my client stuck?")
	b.diagnosed("main", "Nothing found")
	b.visit("constructor")
	b.see("main", "No such page")
	b.visit("topic?name=missing")
	b.see("[role=alert]", "Not found", "no such topic")
	b.visit("topic?name=" + url.QueryEscape(hostile))
	b.see("h1", hostile)
	b.see("[role=alert]")
}

func topicLife(_ *site, b *tab) {
	b.visit("topics")
	b.click("Create topic")
	b.fill("name", "a.b", "partitions", "2", "replicas", "3", "cleanup", "compact")
	b.click("Create topic")
	b.see("[role=alert]", "INVALID_REPLICATION_FACTOR")
	b.fill("replicas", "")
	b.submit("Create topic")
	b.see("main", "a.b", "No messages yet")
	b.click("Partitions")
	b.seeColumn(4, "1 of 1", "1 of 1")

	b.click("Configuration")
	b.see("tr", "cleanup.policy", "compact", "This topic")
	b.click("Change retention.ms")
	b.fill("value", "3600000")
	b.submit("Save")
	b.see("tr", "retention.ms", "3600000", "1 h", "This topic")
	b.see("tr", "flush.messages", "9223372036854775807")
	b.click("Reset retention.ms")
	b.submit("Reset")
	b.see("tr", "retention.ms", "7 d", "Default")

	b.click("Delete")
	b.fill("name", "axb")
	b.click("Delete topic")
	b.see("input:invalid")
	b.submit("Cancel")
	b.click("Delete")
	b.fill("name", "a.b")
	b.submit("Delete topic")
	b.see("main", "No topics yet")
}

func topicList(s *site, b *tab) {
	names := make([]string, 120)
	for i := range names {
		names[i] = fmt.Sprintf("list-%03d", i)
	}
	s.createTopics(1, names...)
	s.produce(s.client(), &kgo.Record{Topic: "list-115"})
	b.load("topics")
	b.seeColumn(1, names[:100]...)
	b.click("Next page")
	b.seeColumn(1, names[100:]...)
	b.fill("filter", " LIST-11")
	b.click("Messages")
	sorted := strings.Fields("list-115 list-110 list-111 list-112 list-113 list-114 list-116 list-117 list-118 list-119")
	b.seeColumn(1, sorted...)
	b.click("list-115")
	b.see("h1", "list-115")
	b.back()
	b.seeColumn(1, sorted...)
}

func hostileMessages(s *site, b *tab) {
	s.createTopics(1, "hostile")
	s.produce(s.client(),
		&kgo.Record{Topic: "hostile", Key: []byte("k" + hostile), Value: []byte("v\u202e\x1b" + hostile), Headers: []kgo.RecordHeader{{Key: "n" + hostile, Value: []byte("h" + hostile)}}},
		&kgo.Record{Topic: "hostile", Value: []byte(`{"id":9007199254740993,"id":1.10,"e":[],"<b>":{"s":"a\"<i>,"}}`)},
		&kgo.Record{Topic: "hostile", Key: []byte{}, Value: []byte("\xff\x00<b>")})
	b.visit("topic?name=hostile")
	b.seeColumn(4, "empty", "null", "k"+hostile)
	b.see("tr", `v\u202e\u001b`+hostile)
	b.click("0")
	b.see("pre", "k"+hostile)
	b.see("pre", `v\u202e\u001b`+hostile)
	b.see("tr", "n"+hostile, "h"+hostile)
	b.gone("main img, dialog img, main script, dialog script")
	b.back()
	b.gone("dialog")

	b.click("1")
	b.see("pre", "{\n  \"id\": 9007199254740993,\n  \"id\": 1.10,\n  \"e\": [],\n  \"<b>\": {\n    \"s\": \"a\\\"<i>,\"\n  }\n}")
	b.submit("Close")
	b.seeAddress("topic?name=hostile")

	b.load("topic?name=hostile&message=0:2")
	b.see("pre", "000000  ff 00 3c 62 3e", "..<b>")
	b.submit("Close")
	b.see("tr", "ff 00 3c 62 3e")
}

func browsing(s *site, b *tab) {
	s.createTopics(2, "browse")
	var records []*kgo.Record
	began := time.Now().Add(-time.Hour).Truncate(time.Second)
	for i := range 120 {
		records = append(records, &kgo.Record{Topic: "browse", Partition: int32(i % 2), Timestamp: began.Add(time.Duration(i) * time.Second), Value: fmt.Append(nil, "N", i)})
	}
	s.produce(s.client(kgo.RecordPartitioner(kgo.ManualPartitioner())), records...)
	values := func(first, last, step int) {
		var want []string
		for i := first; i != last+step; i += step {
			want = append(want, "N"+strconv.Itoa(i))
		}
		b.seeColumn(5, want...)
	}
	b.visit("topic?name=browse")
	values(119, 70, -1)
	b.see("footer", "50 messages", "70 offsets to go")
	b.click("Load more")
	values(119, 20, -1)
	b.fill("from", "oldest")
	values(0, 49, 1)
	b.fill("partition", "1", "from", "offset", "offset", "57")
	b.click("Show")
	values(115, 119, 2)
	b.back()
	values(1, 99, 2)
	b.fill("partition", "", "from", "time", "time", began.Add(117*time.Second).Format("2006-01-02T15:04:05"))
	b.click("Show")
	values(117, 119, 1)
	b.fill("from", "newest", "search", "n10")
	b.pressEnter()
	b.seeColumn(5, strings.Fields("N109 N108 N107 N106 N105 N104 N103 N102 N101 N100 N10")...)
	b.see("footer", "11 results", "Searched 120 offsets", "That is all")
	b.visit("topic?name=browse&search=" + url.QueryEscape(hostile))
	b.see("main", "No message matches")
}

func tailing(s *site, b *tab) {
	const typed = " two\nlines\t\n"
	s.createTopics(2, "tail")
	b.visit("topic?name=tail")
	b.click("Live tail")
	b.see("main", "Waiting for messages")
	b.click("Produce")
	b.click("Add header")
	b.fill("key-format", "hex", "key", "f", "value", hostile+typed, "partition", "1", "header-key", "trace", "header-value", "é")
	b.click("Produce")
	b.see("[role=alert]", "not hex")
	b.fill("key", "ff 00")
	b.submit("Produce")
	b.seeColumn(5, hostile+" two lines")

	got := s.client(kgo.ConsumeTopics("tail")).PollRecords(s.context(), 1).Records()
	if len(got) != 1 || got[0].Partition != 1 || string(got[0].Key) != "\xff\x00" || string(got[0].Value) != hostile+typed || fmt.Sprintf("%s", got[0].Headers) != "[{trace é}]" {
		s.tb.Errorf("a consumer reads %+v", got)
	}
	s.produce(s.client(), &kgo.Record{Topic: "tail", Value: []byte("from a client")})
	b.seeColumn(5, "from a client", hostile+" two lines")

	b.until("the topic's deletion", `async () => (await fetch("api/console/topic?name=tail", { method: "DELETE" })).ok`)
	s.createTopics(2, "tail")
	s.produce(s.client(), &kgo.Record{Topic: "tail", Value: []byte("anew")})
	b.seeColumn(5, "anew")
	b.click("Stop")
	b.see("footer", "1 message.", "That is all")
}

func overview(s *site, b *tab) {
	s.createTopics(1, "__proto__")
	s.keepProducing(20*time.Millisecond, func(int) []*kgo.Record { return []*kgo.Record{{Topic: "__proto__", Value: make([]byte, 100)}} })
	b.click("Overview")
	b.see("tr", "__proto__", "B/s")
	b.until("a rate and a line", `() => parseFloat(document.querySelector(".legend strong").textContent) > 0 && document.querySelector(".chart .line").getTotalLength() > 0`)
}

func groups(s *site, b *tab) {
	s.createTopics(1, "work")
	s.produce(s.client(), &kgo.Record{Topic: "work"}, &kgo.Record{Topic: "work"}, &kgo.Record{Topic: "work"})
	s.commit("Classic"+hostile, "work", 1)
	s.commit("Consumer"+hostile, "work", 2)
	s.shareFromStart("Share" + hostile)
	id := kgo.ClientID("client" + hostile)
	s.join("work", id, kgo.ConsumerGroup("Classic"+hostile), kgo.DisableAutoCommit())
	s.join("work", id, kgo.ConsumerGroup("Consumer"+hostile), kgo.DisableAutoCommit(), kgo.ServerSideBalancer())
	s.join("work", id, kgo.ShareGroup("Share"+hostile))
	for _, c := range [][2]string{{"Share", "3"}, {"Consumer", "1"}, {"Classic", "2"}} {
		kind, lag := c[0], c[1]
		b.visit("groups")
		b.see("tr", kind+hostile, "\t"+kind+"\twork\t1\t"+lag)
		b.click(kind + hostile)
		b.see("h1", kind+hostile)
		b.do(chromedp.Reload())
		b.see("h1", kind+hostile)
		b.see("tr", "client"+hostile, "127.0.0.1", "work 0")
		b.see("tr", "work\t0\tclient"+hostile, "\t3\t"+lag)
		b.see(".legend", lag)
	}
	b.click("Delete")
	b.click("Delete group")
	b.see("[role=alert]", "NON_EMPTY_GROUP")

	s.commit("..", "work", 1<<53+1)
	b.visit("groups")
	b.click("..")
	b.see("main", "No members", "9,007,199,254,740,993")
	b.click("Delete")
	b.submit("Delete group")
	b.seeColumn(3, "Classic", "Consumer", "Share")
}

func transactions(s *site, b *tab) {
	s.createTopics(1, "ledger")
	s.openTransaction(hostile, "ledger")
	b.click("Transactions")
	b.see("tr", hostile, "Open", "ledger 0", "10 min")
	b.see("tr", "ledger\t0\t"+hostile, "ago")
	b.visit("topic?name=ledger")
	b.seeColumn(5, "uncommitted")
	b.visit("topic?name=ledger&committed=1")
	b.see("main", "No messages here")
}

func quotas(_ *site, b *tab) {
	b.click("Quotas")
	b.click("Set quota")
	b.fill("scope", "user client-id", "client-id", hostile, "key", "consumer_byte_rate", "value", "2000000")
	b.submit("Set quota")
	b.see("tr", "Default", hostile, "Consume rate", "2 MB/s")
	b.click("Change")
	b.fill("value", "3000")
	b.submit("Save")
	b.see("tr", hostile, "3 kB/s")
	b.click("Remove")
	b.see("h2", "Remove this quota?")
	b.submit("Remove quota")
	b.see("main", "No quotas")
}

func keyboard(s *site, b *tab) {
	s.createTopics(1, "keys")
	s.produce(s.client(), &kgo.Record{Topic: "keys", Value: []byte("reached")})
	b.load("topic?name=keys")
	b.seeColumn(5, "reached")
	b.do(chromedp.KeyEvent(kb.Tab))
	b.see(":focus", "Skip to the content")
	b.pressEnter()
	for range 20 {
		b.do(chromedp.KeyEvent(kb.Tab))
		if there, _ := call[bool](b, `() => document.activeElement.matches("tbody a")`); there {
			break
		}
	}
	b.pressEnter()
	b.see("pre", "reached")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.gone("dialog")
	b.seeAddress("topic?name=keys")
	b.see("tbody a:focus")
}

// Timers fire in order, so a poll of 1 ms would have run before one of 20 ms ends.
func hiddenTab(_ *site, b *tab) {
	loads, err := call[[]int](b, `async () => {
		const { poll } = await import("./static/lib/poll.js");
		const pause = () => new Promise((done) => setTimeout(done, 20));
		const hide = (value) => {
			Object.defineProperty(document, "hidden", { value, configurable: true });
			document.dispatchEvent(new Event("visibilitychange"));
		};
		const stop = new AbortController();
		let loads = 0;
		hide(true);
		poll({ root: document.createElement("div"), signal: stop.signal }, 1, async () => loads++);
		await pause().then(pause);
		const hidden = loads;
		hide(false);
		while (loads < hidden + 3) await pause();
		stop.abort();
		const left = loads;
		await pause();
		delete document.hidden;
		return [hidden, loads - left];
	}`)
	must.OK(b.tb, err)
	if loads[0] != 1 || loads[1] != 0 {
		b.tb.Errorf("%d loads while hidden and %d after leaving; want only the first", loads[0], loads[1])
	}
}

func retry(_ *site, b *tab) {
	b.until("a second load", `async () => {
		const [{ poll }, { ApiError }] = await Promise.all([import("./static/lib/poll.js"), import("./static/lib/api.js")]);
		let loads = 0;
		return new Promise((done) => poll({ root: document.createElement("div"), signal: new AbortController().signal }, 0, async () => {
			if (++loads === 1) throw new ApiError(503, "Not yet.");
			done(true);
		}));
	}`)
}

func brokerGone(s *site, b *tab) {
	b.click("Overview")
	b.see("main", "Healthy", "Brokers up")
	s.stop()
	b.see("main", "The broker does not answer", "Unknown", "Brokers up")
}

func offences(_ *site, b *tab) {
	b.until("an inline script to be refused", `() => new Promise((done) => {
		document.addEventListener("securitypolicyviolation", () => done(!window.ran));
		document.body.append(Object.assign(document.createElement("script"), { textContent: "window.ran = true" }));
	})`)
	b.until("a script error", `() => new Promise((done) => setTimeout(() => {
		setTimeout(done, 0, true);
		throw new Error("on purpose");
	}))`)
	var noticed []string
	eventually(func() bool {
		noticed = append(noticed, b.takeOffences()...)
		return len(noticed) >= 2
	})
	if len(noticed) != 2 {
		b.tb.Errorf("the offences are %q, want a refused script and an error", noticed)
	}
}
