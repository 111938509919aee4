package console

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
)

var shots = flag.String("console.shots", "", "save a screenshot of each page in this `folder`")

// shop fills a cluster with what a small business would have.
func shop(s *site) {
	s.createTopics(6, "orders", "page-views")
	s.createTopics(3, "payments", "shipments", "inventory.changes", "customers", "emails.outbox", "orders.dead-letter")
	random := rand.New(rand.NewPCG(1, 2))
	order := func(topic string) *kgo.Record {
		id := fmt.Sprint("order-", 40000+random.IntN(9000))
		value := fmt.Appendf(nil, `{"id":%q,"customer":%d,"status":%q,"total":%d.%02d,"currency":"EUR","items":[{"sku":"SKU-%d","quantity":%d}],"gift":false}`,
			id, 1000+random.IntN(9000), []string{"placed", "paid", "shipped"}[random.IntN(3)], 5+random.IntN(300), random.IntN(100), 100+random.IntN(900), 1+random.IntN(4))
		headers := []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/json")}, {Key: "trace-id", Value: fmt.Appendf(nil, "%016x", random.Uint64())}}
		return &kgo.Record{Topic: topic, Key: []byte(id), Value: value, Headers: headers}
	}
	s.keepProducing(200*time.Millisecond, func(n int) (records []*kgo.Record) {
		busy := 1 + math.Sin(float64(n)/23)/3 + math.Sin(float64(n)/9)/8
		for topic, rate := range map[string]float64{"page-views": 160, "orders": 45, "payments": 20, "shipments": 8, "inventory.changes": 14} {
			for range int(rate * busy) {
				records = append(records, order(topic))
			}
		}
		return records
	})

	s.shareFromStart("label-printers")
	for _, m := range []struct {
		topic, id string
		records   int // in each round
		group     []kgo.Opt
	}{
		{"orders", "billing-1", 36, []kgo.Opt{kgo.ConsumerGroup("billing"), kgo.ServerSideBalancer()}},
		{"page-views", "analytics-1", 10000, []kgo.Opt{kgo.ConsumerGroup("analytics")}},
		{"payments", "fraud-1", 10000, []kgo.Opt{kgo.ConsumerGroup("fraud-detection"), kgo.ServerSideBalancer()}},
		{"shipments", "printer-1", 10000, []kgo.Opt{kgo.ShareGroup("label-printers")}},
	} {
		cl, ctx := s.join(m.topic, append(m.group, kgo.ClientID(m.id))...), s.tb.Context()
		go func() {
			ticker := time.NewTicker(200 * time.Millisecond)
			defer ticker.Stop()
			for ; ctx.Err() == nil; <-ticker.C {
				if cl.PollRecords(ctx, m.records); cl.OptValue(kgo.ConsumerGroup) != "" {
					_ = cl.CommitUncommittedOffsets(ctx) // The next round commits again.
				}
			}
		}()
	}
	s.commit("nightly-export", "inventory.changes", 0)
	s.openTransaction("mailer-0", "emails.outbox")

	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:billing").AllowHosts().Topics("orders").Groups("billing").Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral),
		kadm.NewACLs().Allow("User:shop").AllowHosts().Topics("orders", "page-").Operations(kadm.OpWrite).ResourcePatternType(kadm.ACLPatternPrefixed),
		kadm.NewACLs().Deny("User:analytics").DenyHosts().Topics("customers").Operations(kadm.OpAll).ResourcePatternType(kadm.ACLPatternLiteral),
	} {
		_, err := s.admin().CreateACLs(s.context(), acls)
		must.OK(s.tb, err)
	}
	_, err := s.admin().AlterClientQuotas(s.context(), []kadm.AlterClientQuotaEntry{
		{Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("analytics")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: 20e6}}},
		{Entity: kadm.ClientQuotaEntity{{Type: "client-id"}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 50e6}}},
	})
	must.OK(s.tb, err)
	if _, err := s.as("billing").admin().ListTopics(s.context(), "payments"); err == nil {
		s.tb.Fatal("nothing was denied, so the doctor has nothing to find")
	}
}

func (b *tab) prefer(scheme string) {
	b.tb.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	must.OK(b.tb, err)
}

func (b *tab) seeTheme(scheme string) {
	b.tb.Helper()
	b.until("a theme", `(scheme) => (getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 ? "dark" : "light") === scheme`, scheme)
}

// inspect looks at the page in each window and theme.
func (b *tab) inspect(name string) {
	b.tb.Helper()
	for _, w := range []struct {
		name, scheme  string
		width, height int64
	}{{"narrow", "light", 390, 844}, {"dark", "dark", 1400, 960}, {"light", "light", 1400, 960}} {
		b.prefer(w.scheme)
		b.do(chromedp.EmulateViewport(w.width, w.height))
		b.seeTheme(w.scheme)
		b.until("a page that fits its window", `() => [document.documentElement, ...document.querySelectorAll("dialog")].every((e) => e.scrollWidth <= e.clientWidth)`)
		if *shots != "" {
			image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			must.OK(b.tb, err)
			must.OK(b.tb, os.WriteFile(filepath.Join(*shots, name+"-"+w.name+".png"), image, 0o644))
		}
	}
}

func TestPagesFitEveryWindowAndTheme(t *testing.T) {
	s := serveSecured(t, "3", "default.replication.factor=3", "dev.mode=true")
	shop(s)
	b := openTab(t, s.URL)
	b.load("")
	b.see("h1", "Log in")
	b.inspect("login")
	b.logIn("admin", "secret")
	b.see("aside")
	for _, p := range []struct{ name, address, press, selector, text string }{
		{"overview", "overview", "", "tr", "page-views"},
		{"topics", "topics", "", "tr", "orders.dead-letter"},
		{"create", "topics", "Create topic", "h2", "Create a topic"},
		{"messages", "topic?name=orders", "", "tr", "order-"},
		{"produce", "topic?name=orders", "Produce", "h2", "Produce to orders"},
		{"message", "topic?name=orders&partition=0&message=0:0", "", "tr", "trace-id"},
		{"empty", "topic?name=customers", "", "h3", "No messages yet"},
		{"partitions", "topic?name=orders&tab=partitions", "", "tr", "3 of 3"},
		{"configs", "topic?name=orders&tab=configs", "", "tr", "retention.ms"},
		{"groups", "groups", "", "tr", "label-printers"},
		{"group", "group?name=billing", "", "tr", "billing-1"},
		{"transactions", "transactions", "", "tr", "mailer-0"},
		{"acls", "acls", "", "tr", "User:shop"},
		{"quotas", "quotas", "", "tr", "20 MB/s"},
	} {
		b.visit(p.address)
		if p.press != "" {
			b.click(p.press)
		}
		b.see(p.selector, p.text)
		if *shots != "" {
			b.until("full charts", `() => [...document.querySelectorAll(".chart")].every((c) => c.querySelector(".line")?.getBBox().width > c.clientWidth - 90)`)
		}
		b.inspect(p.name)
	}
	b.visit("doctor")
	b.diagnosed("article", "User:billing")
	b.inspect("doctor")

	b.until("a broker to stop", `async () => (await fetch("api/dev/stop-broker", { method: "POST", body: '{"broker":3}' })).ok`)
	b.visit("overview")
	b.see("main", "Degraded", "Broker 3 is down", "out of sync: 3 partitions of customers, ", "2 of 3")
	b.inspect("overview-degraded")
	b.visit("topic?name=orders&tab=partitions")
	b.see("main", "6 under-replicated", "2 of 3, without 3")
	b.inspect("partitions-degraded")

	// The switch outweighs the system's preference, and is remembered.
	b.click("Dark theme")
	b.seeTheme("dark")
	b.do(chromedp.Reload())
	b.seeTheme("dark")
	b.click("System theme")
	b.seeTheme("light")
}
