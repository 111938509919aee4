package ecosystem

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	customerCount = 20
	orderCount    = 240
)

// Each payment after the restart needs all three kinds of state from before it:
// its order, its customer's region and the total of its window.
func TestStreamsJoinsAndWindowsGoOnFromChangelogs(t *testing.T) {
	c := startTested(t)
	for _, topic := range []string{"customers", "orders", "payments", "revenue"} {
		c.createTopic(topic, 2, nil)
	}
	s := &shop{
		t: t, opening: time.Now().Truncate(time.Minute).Add(-10 * time.Minute), want: map[string]int{},
		client: c.newClient(), revenue: c.read("revenue"),
	}
	stateDir := t.TempDir()
	line := java(t, compileRevenue(t), "Revenue", save(t, "streams.properties", fmt.Sprintf(`
		bootstrap.servers=%s
		state.dir=%s
		application.id=shop
		processing.guarantee=exactly_once_v2
		transaction.timeout.ms=20000
		replication.factor=3
		main.consumer.group.instance.id=only
	`, c.bootstrap(), stateDir)))

	s.takeOrders()
	s.pay(0)
	first := startProgram(t, "the first instance", line...)
	s.awaitRevenue()
	for _, topic := range []string{"customers", "orders", "payments"} {
		c.awaitNoLag("shop", topic)
	}
	first.kill()
	must.OK(t, os.RemoveAll(stateDir))

	s.pay(1)
	second := startProgram(t, "the second instance", line...)
	s.awaitRevenue()
	for _, store := range []string{"paid-this-join-store", "paid-other-join-store", "regions", "totals"} {
		if !strings.Contains(second.output(), "restored "+store+"\n") {
			t.Errorf("nothing was restored to %s", store)
		}
	}
	c.awaitSettings("shop-totals-changelog", map[string]string{"cleanup.policy": "compact,delete"})
}

// compileRevenue returns the classpath of testdata/Revenue.java.
func compileRevenue(t *testing.T) string {
	jars, err := broker.Classpath(t.Context())
	must.OK(t, err)
	dir := t.TempDir()
	javac := exec.CommandContext(t.Context(), "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", dir, "testdata/Revenue.java")
	if out, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, out)
	}
	return dir + string(os.PathListSeparator) + jars
}

// A shop writes the input of Revenue, and works out what its output must be.
// Order i is made by customer i%customerCount, i seconds after the opening, for the amount i+1.
type shop struct {
	t       *testing.T
	opening time.Time
	client  *kgo.Client
	revenue *reader
	want    map[string]int
}

func region(customer int) string { return fmt.Sprint("region-", customer%3) }

func (s *shop) record(topic string, key int, value string, second int) *kgo.Record {
	at := s.opening.Add(time.Duration(second) * time.Second)
	return &kgo.Record{Topic: topic, Key: []byte(strconv.Itoa(key)), Value: []byte(value), Timestamp: at}
}

func (s *shop) takeOrders() {
	var records []*kgo.Record
	for customer := range customerCount {
		records = append(records, s.record("customers", customer, region(customer), -1))
	}
	for order := range orderCount {
		records = append(records, s.record("orders", order, strconv.Itoa(order%customerCount), order))
	}
	must.OK(s.t, s.client.ProduceSync(expect.Within(s.t, patience), records...).FirstErr())
}

// pay pays every second order. Some payments come too late to be joined.
func (s *shop) pay(first int) {
	var records []*kgo.Record
	for order := first; order < orderCount; order += 2 {
		late := order%7 == 0
		delay := 5
		if late {
			delay = 11
		}
		payment := s.record("payments", order, strconv.Itoa(order+1), order+delay)
		records = append(records, payment)
		if !late {
			window := payment.Timestamp.Truncate(time.Minute).UnixMilli()
			s.want[fmt.Sprint(region(order%customerCount), "@", window)] += order + 1
		}
	}
	must.OK(s.t, s.client.ProduceSync(expect.Within(s.t, patience), records...).FirstErr())
}

func (s *shop) awaitRevenue() {
	s.t.Helper()
	s.revenue.until(func() error {
		got := map[string]int{}
		for _, r := range s.revenue.records {
			total, err := strconv.Atoi(string(r.Value))
			must.OK(s.t, err)
			got[string(r.Key)] = total
		}
		if !maps.Equal(got, s.want) {
			return fmt.Errorf("the revenue is %v, want %v", got, s.want)
		}
		return nil
	})
}
