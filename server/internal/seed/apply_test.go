package seed_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/cluster"
)

// A site is a data folder, on which a cluster is started with one seed after another.
type site struct {
	*testing.T
	ctx      context.Context
	brokers  int
	settings map[string]string
	running  *cluster.Cluster
	warnings lockedText
}

type lockedText struct {
	sync.Mutex
	bytes.Buffer
}

func (l *lockedText) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.Buffer.Write(line)
}

func newSite(t *testing.T, brokers int, settings map[string]string) *site {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	dir := t.TempDir()
	s := &site{T: t, ctx: ctx, brokers: brokers, settings: map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": filepath.Join(dir, "data"), "seed.file": filepath.Join(dir, "seed.yaml"),
	}}
	maps.Copy(s.settings, settings)
	t.Cleanup(func() { cancel(); s.stop() })
	return s
}

// inDevMode has each start compare the seed with the cluster.
func inDevMode() map[string]string { return map[string]string{"dev.mode": "true"} }

func (s *site) stop() {
	if s.running != nil {
		must.OK(s, s.running.Close())
		s.running = nil
	}
}

func (s *site) tryStart(seed string) (err error) {
	s.warnings.Reset()
	if err := os.WriteFile(s.settings["seed.file"], []byte(seed), 0o600); err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(&s.warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	s.running, err = cluster.Start(s.ctx, cluster.Options{Settings: s.settings, Brokers: s.brokers, Logger: logger})
	return err
}

func (s *site) start(seed string) {
	s.Helper()
	s.stop()
	must.OK(s, s.tryStart(seed))
}

func (s *site) warned(text string) bool {
	s.warnings.Lock()
	defer s.warnings.Unlock()
	return strings.Contains(s.warnings.String(), text)
}

func (s *site) image() *metadata.Image { return s.running.Nodes()[0].Broker().Control.Image() }

func (s *site) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.running.Addrs()...), kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableClientMetrics())...)
	must.OK(s, err)
	s.Cleanup(client.Close)
	return client
}

// records reads all of topic t, in the order of partitions.
func (s *site) records(opts ...kgo.Opt) (records []*kgo.Record) {
	s.Helper()
	client := s.client(append(opts, kgo.ConsumeTopics("t"), kgo.FetchMaxWait(50*time.Millisecond))...)
	defer client.Close()
	count := s.sum(kadm.NewClient(client).ListEndOffsets) - s.sum(kadm.NewClient(client).ListStartOffsets)
	for len(records) < count {
		fetches := client.PollFetches(s.ctx)
		must.OK(s, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) })
	return records
}

func (s *site) sum(list func(context.Context, ...string) (kadm.ListedOffsets, error)) (sum int) {
	s.Helper()
	offsets, err := list(s.ctx, "t")
	for err == nil && kerr.IsRetriable(offsets.Error()) { // a leader has just moved
		offsets, err = list(s.ctx, "t")
	}
	must.OK(s, errors.Join(err, offsets.Error()))
	offsets.Each(func(o kadm.ListedOffset) { sum += int(o.Offset) })
	return sum
}

func (s *site) expect(want string, opts ...kgo.Opt) {
	s.Helper()
	var values []string
	for _, r := range s.records(opts...) {
		values = append(values, string(r.Value))
	}
	if got := strings.Join(values, ""); got != want {
		s.Fatalf("the topic holds %.100q (%d bytes), want %.100q (%d)", got, len(got), want, len(want))
	}
}

// letters is a seed whose topic t has a record for each letter.
func letters(values, fields string) string {
	seed := "topics:\n- name: t\n  " + fields + "\n  records:\n"
	for _, value := range values {
		seed += fmt.Sprintf("  - value: %c\n", value)
	}
	return seed
}

func TestClientsReadWhatWasSeeded(t *testing.T) {
	s := newSite(t, 1, nil)
	before := time.Now().UnixMilli()
	s.start(`
topics:
  - name: t
    configs: {compression.type: zstd, retention.ms: -1}
    records:
      - {key: k, value: {a: 1}, headers: [h: 1, h: ~], timestamp: 1000}
      - {key: k, value: ~, timestamp: 0}
      - {value: !!binary AP8=}
groups:
  - {name: g, configs: {share.auto.offset.reset: earliest}}
`)
	var got []string
	for _, r := range s.records() {
		got = append(got, fmt.Sprintf("%q %q %v %v %d codec %d", r.Key, r.Value, r.Value == nil, r.Headers, min(r.Timestamp.UnixMilli(), before), r.Attrs.CompressionType()))
	}
	want := []string{`"k" "{\"a\":1}" false [{h [49]} {h []}] 1000 codec 4`, `"k" "" true [] 0 codec 4`, fmt.Sprintf(`"" "\x00\xff" false [] %d codec 4`, before)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if configs := s.image().GroupConfigs("g"); configs["share.auto.offset.reset"] != "earliest" || s.warned("seed") {
		t.Errorf("the group has %v, with the warnings %s", configs, &s.warnings)
	}
}

func TestApplyingAgainChangesNothing(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint(brokers), func(t *testing.T) {
			s := newSite(t, brokers, inDevMode())
			seed := letters("abcde", fmt.Sprintf("partitions: 2\n  replicas: %d", brokers)) +
				"users: [{name: u, password: p}]\nacls: [{principal: User:u, resource: cluster, operations: alter}]"
			s.start(seed)
			s.expect("acebd")
			credentials := maps.Collect(s.image().ScramCredentials())
			s.start(seed)
			s.expect("acebd")
			if diff := cmp.Diff(credentials, maps.Collect(s.image().ScramCredentials())); diff != "" || len(credentials) != 2 || s.image().ACLs().Len() != 1 {
				t.Errorf("%d credentials, %d ACLs: %s", len(credentials), s.image().ACLs().Len(), diff)
			}
			if s.warned("differs") || !s.warned("cannot log in") || !s.warned("ACLs have no effect") {
				t.Errorf("the warnings are %s", &s.warnings)
			}
		})
	}
}

func TestRecordsThatWereDeletedStayDeleted(t *testing.T) {
	s := newSite(t, 1, inDevMode())
	s.start(letters("abc", ""))
	var all kadm.Offsets
	all.AddOffset("t", 0, 3, -1)
	deleted, err := kadm.NewClient(s.client()).DeleteRecords(s.ctx, all)
	must.OK(s, errors.Join(err, deleted.Error()))
	s.start(letters("abc", ""))
	if s.expect(""); s.warned("differs") {
		t.Errorf("the warnings are %s", &s.warnings)
	}
}

func TestASeedThatWasCutShortIsCompleted(t *testing.T) {
	s := newSite(t, 1, nil)
	alphabet := strings.Repeat("abcdefghijklmnopqrstuvwxyz", 4)
	seed := letters(alphabet, "configs: {max.message.bytes: 500}")
	s.start(seed)
	// A copy of a running broker's folder, with half of the log and no note, is what a crash leaves.
	crashed := filepath.Join(t.TempDir(), "data")
	for attempt := 1; ; attempt++ {
		err := os.CopyFS(crashed, os.DirFS(s.settings["log.dirs"]))
		if !errors.Is(err, fs.ErrNotExist) || attempt == 10 {
			must.OK(s, err)
			break
		}
		must.OK(s, os.RemoveAll(crashed)) // The broker has renamed a file meanwhile.
	}
	must.OK(s, os.Remove(filepath.Join(crashed, "seed.applied")))
	segment := filepath.Join(crashed, "t-0", "00000000000000000000.log")
	info, err := os.Stat(segment)
	must.OK(s, err)
	must.OK(s, os.Truncate(segment, info.Size()/2))
	s.stop()
	s.settings["log.dirs"] = crashed
	s.start(seed)
	s.expect(alphabet)
}

func TestDevModeFollowsAnEditedSeed(t *testing.T) {
	s := newSite(t, 1, inDevMode())
	s.start(letters("ab", "partitions: 3\n  configs: {retention.ms: 1000000, retention.bytes: 1000000}") + "users: [{name: u, password: p}]")
	before, _ := s.image().ScramCredential("u", metadata.ScramSHA512)
	for _, step := range []struct {
		values, partitions, want string
		differs                  bool
	}{
		{"xab", "3", "ab", true}, // b would move to the partition that is still empty
		{"abc", "4", "ab", true},
		{"abcd", "3", "adbc", false},
		{"a", "3", "adbc", false},
	} {
		s.start(letters(step.values, "configs: {retention.ms: -1}\n  partitions: "+step.partitions) + "users: [{name: u, password: q}]")
		if s.expect(step.want); s.warned("differs from the seed") != step.differs {
			t.Errorf("after %v the warnings are %s", step, &s.warnings)
		}
	}
	if diff := cmp.Diff(map[string]string{"retention.ms": "-1", "retention.bytes": "1000000"}, s.image().Topic("t").Configs); diff != "" {
		t.Error(diff)
	}
	if after, _ := s.image().ScramCredential("u", metadata.ScramSHA512); bytes.Equal(before.StoredKey, after.StoredKey) {
		t.Error("the password has not changed")
	}
}

func TestARestartUndoesNothingThatWasDoneSinceTheSeed(t *testing.T) {
	const seed = `
topics: [{name: gone, records: [value: v]}, {name: t, configs: {retention.ms: 1000}}]
users: [{name: gone, password: p}, {name: u, password: p}]
acls: [{principal: User:u, resource: cluster, operations: alter}]`
	s := newSite(t, 1, map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
	})
	s.start(seed)
	admin := kadm.NewClient(s.client())
	_, err := admin.DeleteTopic(s.ctx, "gone")
	must.OK(s, err)
	_, err = admin.AlterTopicConfigs(s.ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, "t")
	must.OK(s, err)
	_, err = admin.AlterUserSCRAMs(s.ctx, []kadm.DeleteSCRAM{{User: "gone", Mechanism: kadm.ScramSha256}},
		[]kadm.UpsertSCRAM{{User: "u", Mechanism: kadm.ScramSha256, Iterations: 8192, Password: "new"}})
	must.OK(s, err)
	_, err = admin.DeleteACLs(s.ctx, kadm.NewACLs().Clusters().Allow().AllowHosts().Operations(kadm.OpAny).ResourcePatternType(kadm.ACLPatternAny))
	must.OK(s, err)
	expect := func(want string) {
		t.Helper()
		image := s.image()
		_, hasUser := image.ScramCredential("gone", metadata.ScramSHA256)
		kept, _ := image.ScramCredential("u", metadata.ScramSHA256)
		if got := fmt.Sprintf("topic %v, user %v, %d ACLs, %d iterations, retention %s",
			image.Topic("gone") != nil, hasUser, image.ACLs().Len(), kept.Iterations, image.Topic("t").Configs["retention.ms"]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	s.start(seed)
	expect("topic false, user false, 0 ACLs, 8192 iterations, retention -1")
	must.OK(s, os.Remove(filepath.Join(s.settings["log.dirs"], "seed.applied")))
	s.start(seed)
	expect("topic true, user true, 1 ACLs, 4096 iterations, retention 1000")
}

func TestANodeThatJoinsAClusterInUseLeavesItsSeedOut(t *testing.T) {
	s := newSite(t, 1, map[string]string{
		"process.roles": "broker,controller", "node.id": "1", "controller.listener.names": "CONTROLLER",
		"listeners": "PLAINTEXT://127.0.0.1:0,CONTROLLER://127.0.0.1:0", "controller.quorum.voters": "1@127.0.0.1:0",
	})
	join := func(id, seed string) {
		joiner := &site{T: t, ctx: s.ctx, settings: map[string]string{
			"process.roles": "broker", "node.id": id, "controller.listener.names": "CONTROLLER", "listeners": "PLAINTEXT://127.0.0.1:0",
			"controller.quorum.voters": "1@" + s.running.Nodes()[0].ControllerAddr(),
			"log.dirs":                 t.TempDir(), "seed.file": filepath.Join(t.TempDir(), "seed.yaml"),
		}}
		joiner.start(seed)
		joiner.stop()
	}
	s.start("")
	join("2", "topics: [name: first]")
	join("3", "topics: [name: second]\nacls: [{principal: User:u, resource: cluster, operations: alter}]")
	if image := s.image(); image.Topic("first") == nil || image.Topic("second") != nil || image.ACLs().Len() != 0 {
		t.Errorf("the cluster has the topics %v and %v, and %d ACLs", image.Topic("first"), image.Topic("second"), image.ACLs().Len())
	}
}

func TestPartitionsDefaultToTheSetting(t *testing.T) {
	s := newSite(t, 1, map[string]string{"num.partitions": "2"})
	s.start(letters("abcde", ""))
	s.expect("acebd")
}

func TestRecordsPastTheirRetentionAreWarnedOf(t *testing.T) {
	s := newSite(t, 1, nil)
	if s.start("topics: [{name: t, records: [{value: v, timestamp: 2020-01-01}]}]"); !s.warned("older than their topic's retention.ms") {
		t.Errorf("the warnings are %s", &s.warnings)
	}
}

func TestAWrongSeedWritesNothing(t *testing.T) {
	s := newSite(t, 1, nil)
	err := s.tryStart("topics:\n- name: a\n- name: t\n  configs: {cleanup.policy: compact}\n  records: [value: v]")
	if err == nil || !strings.Contains(err.Error(), "seed.yaml line 5, topics[1].records[0]: ") {
		t.Errorf("the start gives %v", err)
	}
	if _, err := os.Stat(s.settings["log.dirs"]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the data folder gives %v", err)
	}
}

func TestBrokersAndClientsLogInAsSeededUsers(t *testing.T) {
	const login = `org.apache.kafka.common.security.scram.ScramLoginModule required username="broker" password="b";`
	s := newSite(t, 3, map[string]string{
		"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "security.inter.broker.protocol": "SASL_PLAINTEXT",
		"sasl.enabled.mechanisms": "SCRAM-SHA-256", "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-256",
		"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": login,
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:broker",
	})
	s.start(letters("abc", "replicas: 3") + `
users: [{name: broker, password: b}, {name: zoë, password: 007}]
acls: [{principal: User:zoë, resource: topic, name: t, operations: read}]`)
	s.expect("abc", kgo.SASL(scram.Auth{User: "zoë", Pass: "007"}.AsSha256Mechanism()))
}
