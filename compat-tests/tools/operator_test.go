package tools

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// A tool is the class that one of Kafka's scripts runs.
type tool string

func (t tool) class() string { return "org.apache.kafka.tools." + string(t) }

const (
	acls               tool = "AclCommand"
	brokerAPIVersions  tool = "BrokerApiVersionsCommand"
	clusterTool        tool = "ClusterTool"
	configs            tool = "ConfigCommand"
	consoleConsumer    tool = "consumer.ConsoleConsumer"
	consoleProducer    tool = "ConsoleProducer"
	consoleShare       tool = "consumer.ConsoleShareConsumer"
	consumerGroups     tool = "consumer.group.ConsumerGroupCommand"
	consumerPerfTest   tool = "ConsumerPerformance"
	deleteRecords      tool = "DeleteRecordsCommand"
	dumpLog            tool = "DumpLogSegments"
	features           tool = "FeatureCommand"
	getOffsets         tool = "GetOffsetShell"
	groups             tool = "GroupsCommand"
	leaderElection     tool = "LeaderElectionCommand"
	logDirs            tool = "LogDirsCommand"
	metadataQuorum     tool = "MetadataQuorumCommand"
	producerPerfTest   tool = "ProducerPerformance"
	reassignPartitions tool = "reassign.ReassignPartitionsCommand"
	shareGroups        tool = "consumer.group.ShareGroupCommand"
	topics             tool = "TopicCommand"
	transactions       tool = "TransactionsCommand"
)

// An operator runs tools against a cluster, and has franz-go as a witness.
type operator struct {
	*testing.T
	ctx     context.Context
	cluster *broker.Cluster
	client  *kgo.Client
	admin   *kadm.Client
}

func newOperator(t *testing.T, cluster *broker.Cluster) *operator {
	o := &operator{T: t, ctx: expect.Within(t, 5*patience), cluster: cluster}
	o.client = o.newClient()
	o.admin = kadm.NewClient(o.client)
	return o
}

// run runs a tool against the first broker. The arguments are split at spaces.
func (o *operator) run(tool tool, format string, args ...any) output {
	o.Helper()
	return o.runAsIs(tool, "", o.bootstrap()+fmt.Sprintf(format, args...))
}

func (o *operator) bootstrap() string { return "--bootstrap-server " + o.cluster.Addrs()[0] + " " }

func (o *operator) controller() string {
	return "--bootstrap-controller " + o.cluster.Node(1).Advertised(broker.Controller) + " "
}

// runAsIs adds no argument, and returns what the tool printed on standard output.
func (o *operator) runAsIs(tool tool, input, args string) output {
	o.Helper()
	stdout, stderr, err := o.execute(tool, input, args)
	if err != nil {
		o.Fatalf("%s %s: %v\n%s%s", tool, args, err, stdout, stderr)
	}
	return output{o.T, fmt.Sprint(tool, " ", args), stdout, stderr}
}

// fail is run for a tool that must exit with an error. It returns both of its streams.
func (o *operator) fail(tool tool, format string, args ...any) output {
	o.Helper()
	line := o.bootstrap() + fmt.Sprintf(format, args...)
	stdout, stderr, err := o.execute(tool, "", line)
	if err == nil {
		o.Fatalf("%s %s did not fail:\n%s%s", tool, line, stdout, stderr)
	}
	return output{o.T, fmt.Sprint(tool, " ", line), stdout + stderr, ""}
}

func (o *operator) execute(tool tool, input, args string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(o.ctx, patience)
	defer cancel()
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(ctx, "java", slices.Concat(javaFlags, []string{tool.class()}, strings.Fields(args))...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errOut
	err = broker.RunChild(cmd)
	return out.String(), errOut.String(), err
}

// file returns the path of a new file.
func (o *operator) file(content string) string {
	path := filepath.Join(o.TempDir(), "input")
	must.OK(o.T, os.WriteFile(path, []byte(content), 0o600))
	return path
}
