package servertest_test

import (
	"crypto/tls"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/goleak"

	"github.com/klamm-broker/klamm/server/servertest"
)

func TestUsersLogInOverTLS(t *testing.T) {
	onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
		const name, password = "zoë b", "a, [b]; c=d"
		b := newBench(t, brokers, servertest.TLS(), servertest.User(name, password), servertest.Topic("t", 1), servertest.Settings(map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:" + name,
		}))
		b.Reset()
		secure, login := kgo.DialTLSConfig(b.TLSConfig()), scram.Auth{User: name, Pass: password}
		for _, mechanism := range []sasl.Mechanism{plain.Auth{User: name, Pass: password}.AsMechanism(), login.AsSha256Mechanism(), login.AsSha512Mechanism()} {
			b.client(secure, kgo.SASL(mechanism)).write("t", "a")
		}
		stranger := b.client(secure, kgo.SASL(plain.Auth{User: name, Pass: "wrong"}.AsMechanism()))
		if err := stranger.Ping(b.ctx); err == nil {
			t.Error("a wrong password was accepted")
		}
		if conn, err := tls.Dial("tcp", b.Addrs()[0], nil); err == nil {
			conn.Close()
			t.Error("the certificate is trusted without TLSConfig")
		}
	})
}

func TestAMistakeFailsTheTestWithItsCause(t *testing.T) {
	t.Parallel()
	start := func(o servertest.Option) func(testing.TB) { return func(tb testing.TB) { servertest.Start(tb, o) } }
	on := func(use func(*servertest.Cluster)) func(testing.TB) {
		return func(tb testing.TB) { use(servertest.Start(tb, servertest.Topic("t", 1))) }
	}
	for want, test := range map[string]func(testing.TB){
		"cannot run 0 brokers":              start(servertest.Brokers(0)),
		`topic name "a,b" contains ','`:     start(servertest.Topic("a,b", 1)),
		"partitions must be from 1":         start(servertest.Topic("t", 0)),
		"log.dirs cannot be set":            start(servertest.Settings(map[string]string{"log.dirs": "x"})),
		"num.partitions":                    start(servertest.Settings(map[string]string{"num.partitions": "many"})),
		"has a double quote":                start(servertest.User("a", `"`)),
		"seed line 1":                       start(servertest.Seed("tpics: []")),
		"CrashBroker: there is no broker 0": on(func(c *servertest.Cluster) { c.CrashBroker(0) }),
		"no other node to cut broker 1":     on(func(c *servertest.Cluster) { c.CutOffBroker(1) }),
		"broker 1 is stopped, not cut off":  on(func(c *servertest.Cluster) { c.StopBroker(1); c.HealBroker(1) }),
		`there is no topic "u"`:             on(func(c *servertest.Cluster) { c.MoveLeader("u", 0, 1) }),
		"has no partition 1":                on(func(c *servertest.Cluster) { c.MoveLeader("t", 1, 1) }),
		"no other broker is in service":     on(func(c *servertest.Cluster) { c.MoveLeader("t", 0, servertest.AnyOther) }),
		`there is no snapshot "s"`:          on(func(c *servertest.Cluster) { c.Restore("s") }),
		`"../s" cannot name a snapshot`:     on(func(c *servertest.Cluster) { c.Snapshot("../s") }),
		"can be taken while no broker runs": on(func(c *servertest.Cluster) { c.CrashBroker(1); c.Snapshot("s") }),
		"a topic's name is empty":           on(func(c *servertest.Cluster) { c.ApplyRetention("") }),
		"FaultHits: fault 1: there is no":   on(func(c *servertest.Cluster) { c.FaultHits(1) }),
	} {
		if got := runAsTest(test).failure; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestTheBrokerWritesToTheTestsLog(t *testing.T) {
	t.Parallel()
	s := runAsTest(func(tb testing.TB) { servertest.Start(tb, servertest.Option{}).CrashBroker(1) })
	log := strings.Join(s.log, "\n")
	if s.failure != "" || !strings.Contains(log, "crashing a broker") || strings.Contains(log, "has crashed") { // as its writes then say
		t.Errorf("the failure is %q, and the log is\n%s", s.failure, log)
	}
}

// openFiles names what each descriptor stands for, where the system says.
func openFiles(t *testing.T) (files []string) {
	if runtime.GOOS != "linux" {
		return nil
	}
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		if file, err := os.Readlink("/proc/self/fd/" + e.Name()); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// It is not parallel, so that no other test of the package is running.
func TestAHundredTestsAtOnceHaveTheirOwnBrokersAndLeaveNothing(t *testing.T) {
	const tests = 100
	temp := t.TempDir()
	for _, variable := range []string{"TMPDIR", "TMP"} {
		t.Setenv(variable, temp)
	}
	runAsTest(func(tb testing.TB) { servertest.Start(tb) }) // Go's own poller keeps descriptors
	goroutines, files := goleak.IgnoreCurrent(), openFiles(t)
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would close what has leaked
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))

	// t.Parallel would run only as many at once as there are cores.
	var started, ended sync.WaitGroup
	started.Add(tests)
	for i := range tests {
		ended.Go(func() {
			arrive := sync.OnceFunc(started.Done)
			defer arrive()
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				b := newBench(t, servertest.Topic("t", 1))
				arrive()
				started.Wait()
				b.useAndBreak(i)
			})
		})
	}
	ended.Wait()

	goleak.VerifyNone(t, goroutines)
	leaked := openFiles(t)
	for _, file := range files { // Pollers all have one name.
		if i := slices.Index(leaked, file); i >= 0 {
			leaked = slices.Delete(leaked, i, i+1)
		}
	}
	if len(leaked) > 0 {
		t.Errorf("still open: %q", leaked)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func (b *bench) useAndBreak(i int) {
	a := b.client(kgo.ConsumeTopics("t"))
	a.write("t", fmt.Sprint(i))
	a.expect(fmt.Sprint(i))
	a.Close()
	switch i % 5 {
	case 0:
		b.CrashBroker(1)
	case 1:
		b.StopBroker(1)
	case 2:
		b.CrashBroker(1)
		b.RestartBroker(1)
	case 3:
		b.Snapshot("s")
		b.Restore("s")
	}
}
