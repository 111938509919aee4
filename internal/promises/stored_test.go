package promises

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/internal/must"
)

func copyOf(t *testing.T, dir string) string {
	to := t.TempDir()
	copyFiles(t, dir, to)
	return to
}

// copyFiles leaves out empty folders and lock files, as a commit does.
func copyFiles(t *testing.T, from, to string) {
	must.OK(t, fs.WalkDir(os.DirFS(from), ".", func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || e.Name() == ".lock" || e.Name() == "lock" {
			return err
		}
		must.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(to, path)), 0o755))
		return os.WriteFile(filepath.Join(to, path), must.Get(os.ReadFile(filepath.Join(from, path)))(t), 0o644)
	}))
}

// presentFormat returns the path of the stored folder for the format that a new node writes.
func presentFormat(t *testing.T) string {
	dir := t.TempDir()
	start(t, 1, nodeSettings(dir)).stop()
	identity := must.Get(os.ReadFile(filepath.Join(dir, "disk1", "klamm.identity")))(t)
	return "testdata/format-" + string(regexp.MustCompile(`^format=(\d+)`).FindSubmatch(identity)[1])
}

var write = flag.Bool("write", false, "write the folder of the present format, which must not exist yet")

func TestThePresentFormatIsStored(t *testing.T) {
	stored := presentFormat(t)
	switch _, err := os.Stat(stored); {
	case err == nil && *write:
		t.Fatalf("%s exists, and is never written again; a new format needs a new number", stored)
	case *write:
		draft := t.TempDir()
		writeNode(t, draft)
		writeDevCluster(t, draft)
		copyFiles(t, draft, stored)
	case err != nil:
		t.Fatalf("%v; run this test with -write", err)
	}
}

func TestStoredFoldersAreWhole(t *testing.T) {
	for _, stored := range must.Get(filepath.Glob("testdata/format-*"))(t) {
		for _, state := range []string{"stopped", "crashed"} {
			t.Run(filepath.Base(stored)+"/"+state, func(t *testing.T) {
				t.Parallel()
				b := start(t, 1, nodeSettings(copyOf(t, filepath.Join(stored, state))))
				b.checkContents(filepath.Join(stored, "node.txt"))
				b.checkLogins()
				b.checkProducers()
				b.checkOpenTransaction()
				b.checkMembers()
			})
		}
		t.Run(filepath.Base(stored)+"/dev", func(t *testing.T) {
			t.Parallel()
			b := start(t, devBrokers, devSettings(copyOf(t, filepath.Join(stored, "dev"))))
			b.checkContents(filepath.Join(stored, "dev.txt"))
			b.call("POST", "/api/dev/restore", `{"name": "Before"}`)
			b.reconnect()
			b.checkContents(filepath.Join(stored, "dev-restored.txt"))
		})
	}
}

func (b *broker) checkContents(path string) {
	b.t.Helper()
	if diff := cmp.Diff(strings.Split(string(must.Get(os.ReadFile(path))(b.t)), "\n"), strings.Split(b.contents(), "\n")); diff != "" {
		b.t.Fatalf("clients do not see what %s lists (-stored +seen):\n%s", path, diff)
	}
}

func (b *broker) checkLogins() {
	token := whole(b.admin.DescribeDelegationTokens(b.ctx))(b.t)[0]
	alice := scram.Auth{User: "alice", Pass: "alice-secret"}
	for _, login := range []sasl.Mechanism{
		alice.AsSha256Mechanism(), alice.AsSha512Mechanism(),
		scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC), IsToken: true}.AsSha256Mechanism(),
	} {
		client := must.Get(kgo.NewClient(kgo.SeedBrokers(b.Addrs()...), kgo.SASL(login)))(b.t)
		b.t.Cleanup(client.Close)
		if seen := whole(kadm.NewClient(client).ListTopics(b.ctx))(b.t).Names(); !slices.Equal(seen, []string{"orders"}) {
			b.t.Errorf("alice's ACLs let her see %v, want only orders", seen)
		}
	}
}

// checkProducers repeats a batch whose segment is deleted, so that only a state file tells of it.
func (b *broker) checkProducers() {
	known := whole(b.admin.DescribeProducers(b.ctx, kadm.TopicsSet{"trimmed": {0: {}}}))(b.t).SortedProducers()[0]
	p := producer{id: known.ProducerID, epoch: known.ProducerEpoch}
	end := whole(b.admin.ListEndOffsets(b.ctx, "trimmed"))(b.t)["trimmed"][0].Offset
	if offset := b.send(p, "trimmed", 1, "again"); offset != 1 {
		b.t.Errorf("a repeated batch is at offset %d, want 1", offset)
	}
	if offset := b.send(p, "trimmed", 2, "next"); offset != end {
		b.t.Errorf("the producer's next batch is at offset %d, want %d", offset, end)
	}
	fresh := b.newProducer(nil, 0)
	for _, old := range whole(b.admin.DescribeProducers(b.ctx, nil))(b.t).SortedProducers() {
		if fresh.id <= old.ProducerID {
			b.t.Errorf("a new producer has the id %d, although %d was given out", fresh.id, old.ProducerID)
		}
	}
}

// checkOpenTransaction ends it by starting its producer anew, unless its timeout came first.
func (b *broker) checkOpenTransaction() {
	successor := b.newProducer(new("open"), time.Minute)
	end := whole(b.admin.ListCommittedOffsets(b.ctx, pendingTopic))(b.t)[pendingTopic][0].Offset
	all := b.read(pendingTopic, 0, 0, end, kgo.ReadUncommitted())
	if len(all) != 2 || string(all[0].Value) != "undecided" || all[0].ProducerID != successor.id || all[0].ProducerEpoch >= successor.epoch {
		b.t.Fatalf("want a record of an earlier epoch of %v and a marker, got %v", successor, all)
	}
	if seen := b.read(pendingTopic, 0, 0, end, kgo.ReadCommitted()); len(seen) != 1 {
		b.t.Error("the open transaction was committed")
	}
	if offsets := whole(b.admin.FetchOffsets(kadm.RequireStable(b.ctx), "copier"))(b.t); offsets["orders"][0].At != 2 {
		b.t.Errorf("the offsets are %v, want those of the last committed transaction", offsets)
	}
}

// checkMembers goes on as the members of the groups, without joining again.
func (b *broker) checkMembers() {
	classic := whole(b.admin.DescribeGroups(b.ctx, "classic"))(b.t)["classic"].Members[0]
	ask[*kmsg.HeartbeatResponse](b, b.client, &kmsg.HeartbeatRequest{Group: "classic", Generation: 1, MemberID: classic.MemberID, InstanceID: classic.InstanceID})

	var deliveries []string
	for _, span := range b.acquire() {
		for offset := span.FirstOffset; offset <= span.LastOffset; offset++ {
			deliveries = append(deliveries, fmt.Sprintf("%d:%d", offset, span.DeliveryCount))
		}
	}
	if want := []string{"1:2", "4:2"}; !slices.Equal(deliveries, want) {
		b.t.Errorf("the share group gets the offsets and delivery counts %v, want %v", deliveries, want)
	}
}

func TestANewerFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	for _, c := range []struct{ file, old, newer, complaint string }{
		{"disk2/klamm.identity", "format=1\n", "format=999\n", "format 999, from a newer Klamm"},
		{"disk1/__cluster_metadata/quorum.wal", "KlammWAL\x00\x00\x00\x01", "KlammWAL\x00\x00\x03\xe7", "it has format 999"},
	} {
		t.Run(filepath.Base(c.file), func(t *testing.T) {
			dir := copyOf(t, "testdata/format-1/stopped")
			path := filepath.Join(dir, c.file)
			newer := bytes.Replace(must.Get(os.ReadFile(path))(t), []byte(c.old), []byte(c.newer), 1)
			must.OK(t, os.WriteFile(path, newer, 0o644))
			started, err := launch(t, 1, nodeSettings(dir))
			if err == nil {
				must.OK(t, started.Close())
			}
			if err == nil || !strings.Contains(err.Error(), c.complaint) {
				t.Errorf("the start gives %v, want %q", err, c.complaint)
			}
			if !bytes.Equal(must.Get(os.ReadFile(path))(t), newer) {
				t.Error("the file was changed")
			}
		})
	}
}
