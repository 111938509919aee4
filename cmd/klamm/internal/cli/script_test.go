package cli_test

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/admin"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/offline"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/records"
	"github.com/klamm-broker/klamm/server"
	"github.com/klamm-broker/klamm/wire"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{Use: "klamm"}
	root.AddCommand(slices.Concat(admin.Commands(), records.Commands(), []*cobra.Command{offline.Command()})...)
	return root
}

// execute runs a command line against the broker at addr, unless it names its own.
func execute(ctx context.Context, addr string, stdin io.Reader, stdout, stderr io.Writer, args ...string) int {
	root := newRoot()
	if at := 0; args[0] != "log" && args[0] != "help" && !slices.Contains(args, "-b") {
		if args[0] == cobra.ShellCompRequestCmd {
			at = 1
		}
		args = slices.Insert(slices.Clone(args), at, "-b", addr)
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return cli.Execute(ctx, root)
}

func startBroker(dir string, brokers int, more map[string]string) (*server.Server, error) {
	settings := map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": dir, "group.initial.rebalance.delay.ms": "0",
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
		"broker.heartbeat.interval.ms": "20000", // On a busy machine too, a change then waits for every broker, and none is fenced.
	}
	maps.Copy(settings, more)
	return server.Start(context.Background(), server.Options{Settings: settings, Brokers: brokers, Logger: slog.New(slog.DiscardHandler)})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){
		"broker": brokerCommand, "klamm": klammCommand, "eventually": eventuallyCommand,
		"join": joinCommand, "transact": transactCommand, "hang": hangCommand, "write": writeCommand,
	}})
}

// broker N [KEY=VALUE]... starts N brokers. $ADDR is the first, and $CLOSED an address that refuses.
func brokerCommand(ts *testscript.TestScript, _ bool, args []string) {
	brokers, err := strconv.Atoi(args[0])
	ts.Check(err)
	settings, err := cli.Pairs(args[1:])
	ts.Check(err)
	running, err := startBroker(ts.MkAbs("data"), brokers, settings)
	ts.Check(err)
	ts.Defer(func() { _ = running.Close() })
	ts.Setenv("ADDR", running.Addrs()[0])

	// The near end of a connection holds a port on which nothing listens.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	holder, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}).Dial("tcp", listener.Addr().String())
	ts.Check(err)
	ts.Defer(func() { holder.Close(); listener.Close() })
	ts.Setenv("CLOSED", holder.LocalAddr().String())
}

// klamm ARG... [< FILE]
func klammCommand(ts *testscript.TestScript, wantFailure bool, args []string) {
	input := ""
	if i := slices.Index(args, "<"); i >= 0 {
		args, input = args[:i], ts.ReadFile(args[i+1])
	}
	status := execute(context.Background(), ts.Getenv("ADDR"), strings.NewReader(input), ts.Stdout(), ts.Stderr(), args...)
	if (status != 0) != wantFailure {
		ts.Fatalf("the exit status is %d", status)
	}
}

// eventually TEXT ARG... runs klamm until its output has TEXT.
func eventuallyCommand(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		var out strings.Builder
		execute(context.Background(), ts.Getenv("ADDR"), strings.NewReader(""), &out, &out, args[1:]...)
		if strings.Contains(out.String(), args[0]) {
			_, _ = io.WriteString(ts.Stdout(), out.String())
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("the last output was %s", out.String())
		}
	}
}

// write FILE TEXT writes text with Go's escapes.
func writeCommand(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

func connect(ts *testscript.TestScript, opts ...kgo.Opt) (context.Context, *kgo.Client) {
	cl, err := kgo.NewClient(append(opts, kgo.SeedBrokers(ts.Getenv("ADDR")), kgo.FetchMaxWait(20*time.Millisecond))...)
	ts.Check(err)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	ts.Defer(func() { cancel(); cl.Close() })
	return ctx, cl
}

// join TYPE GROUP TOPIC [leave] adds a member, and waits until it has a record. It acknowledges none.
func joinCommand(ts *testscript.TestScript, _ bool, args []string) {
	opts := map[string][]kgo.Opt{
		"classic":  {kgo.ConsumerGroup(args[1]), kgo.DisableAutoCommit()},
		"consumer": {kgo.ConsumerGroup(args[1]), kgo.DisableAutoCommit(), kgo.ServerSideBalancer()},
		"share":    {kgo.ShareGroup(args[1])},
	}[args[0]]
	ctx, cl := connect(ts, append(opts, kgo.ConsumeTopics(args[2]), kgo.ClientID("app\x1b[2J"))...)
	for cl.PollRecords(ctx, 1).NumRecords() == 0 {
		ts.Check(ctx.Err())
	}
	if len(args) > 3 {
		cl.Close()
	}
}

// transact ID TOPIC open|commit|abort writes the id as a record, in a transaction.
func transactCommand(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cl := connect(ts, kgo.TransactionalID(args[0]), kgo.TransactionTimeout(10*time.Minute))
	ts.Check(cl.BeginTransaction())
	ts.Check(cl.ProduceSync(ctx, &kgo.Record{Topic: args[1], Value: []byte(args[0])}).FirstErr())
	if args[2] != "open" {
		ts.Check(cl.EndTransaction(ctx, args[2] == "commit"))
	}
}

// hang TOPIC opens a transaction that no coordinator knows. Verification must be off.
func hangCommand(ts *testscript.TestScript, _ bool, args []string) {
	var batch wire.BatchBuilder
	batch.SetProducer(777, 0, 0, true)
	batch.Add(time.Now().UnixMilli(), nil, []byte("hanging"))
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID = new("forgotten")
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: args[0], Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build()}}}}
	ctx, cl := connect(ts, kgo.MaxVersions(kversion.V3_8_0()))
	answer, err := request.RequestWith(ctx, cl)
	ts.Check(err)
	if code := answer.Topics[0].Partitions[0].ErrorCode; code != 0 {
		ts.Fatalf("error code %d", code)
	}
}
