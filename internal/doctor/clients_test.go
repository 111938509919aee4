package doctor_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-broker/klamm/internal/doctor"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestOrdinaryClientsGiveNoFinding(t *testing.T) {
	t.Parallel()
	addrs := start(t, withLogins(), quickGroups())
	addr := addrs["PLAINTEXT"]
	cl := connect(t, addr, kgo.AllowAutoTopicCreation())
	admin := kadm.NewClient(cl)
	for range 5 {
		// An application waits for its topic, and makes sure of another.
		must.Get((&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("late")}}}).RequestWith(bounded(t), cl))(t)
		must.Get(admin.CreateTopics(bounded(t), 1, 1, nil, "orders"))(t)
		// A health check connects, and resets.
		conn := must.Get(net.Dial("tcp", addrs["SASL_PLAINTEXT"]))(t)
		must.OK(t, conn.(*net.TCPConn).SetLinger(0))
		must.OK(t, conn.Close())
		// A lone consumer is run again and again.
		join(t, addr, "solo").Close()
	}
	must.OK(t, produce(t, cl, "late"))
	must.OK(t, beginTransaction(t, addr, "checkout").EndTransaction(bounded(t), kgo.TryCommit))
	for protocol, option := range protocols() {
		// A rolling restart, of members that share a host and a client id.
		var members []*kgo.Client
		for range 4 {
			members = append(members, join(t, addr, protocol, option))
		}
		for _, old := range members {
			old.Close()
			join(t, addr, protocol, option)
		}
	}
	if report := doctor.Examine(bounded(t), cl, doctor.Options{Timeout: patience, TransactionAge: time.Hour}); len(report.Findings)+len(report.Skipped) > 0 {
		t.Errorf("want an empty report, got %+v", report)
	}
}

func createACL(t *testing.T, cl *kgo.Client, rule *kadm.ACLBuilder) {
	t.Helper()
	must.OK(t, must.Get(kadm.NewClient(cl).CreateACLs(bounded(t), rule.ResourcePatternType(kadm.ACLPatternLiteral)))(t)[0].Err)
}

func TestAMissingACLIsNamedUntilItIsGranted(t *testing.T) {
	t.Parallel()
	addrs := start(t, withLogins())
	admin := connect(t, addrs["PLAINTEXT"])
	alice := func() *kgo.Client {
		return connect(t, addrs["SASL_PLAINTEXT"], asAlice("right-secret"), kgo.DisableIdempotentWrite())
	}
	refused(t, produce(t, alice(), "orders"))
	await(t, admin, doctor.MissingACL, `"User:alice" at 127.0.0.1`, "klamm acl add --principal User:alice --operation describe --topic orders")

	createACL(t, admin, kadm.NewACLs().Allow("User:alice").Topics("orders").Operations(kadm.OpDescribe))
	refused(t, produce(t, alice(), "orders"))
	expectOnly(t, admin, doctor.MissingACL, `denied write on topic "orders"`, "--operation write --topic orders")

	// She learns nothing of others, and her own examination is denied nothing.
	if report := examine(t, alice()); len(report.Findings) > 0 || !strings.Contains(fmt.Sprint(report.Skipped), `"User:alice" needs Describe on the cluster`) {
		t.Errorf("she is told %+v", report)
	}
	createACL(t, admin, kadm.NewACLs().Allow("User:alice").Topics("orders").Operations(kadm.OpWrite))
	expectNothing(t, admin)

	createACL(t, admin, kadm.NewACLs().Deny("User:*").Topics("*").Operations(kadm.OpWrite))
	createACL(t, admin, kadm.NewACLs().Allow("User:alice").Clusters().Operations(kadm.OpDescribe))
	expectOnly(t, alice(), doctor.MissingACL, "A Deny rule", "klamm acl list")
}

func TestAClientsNamesCannotBendTheCommand(t *testing.T) {
	t.Parallel()
	addrs := start(t, withLogins())
	admin, alice := connect(t, addrs["PLAINTEXT"]), connect(t, addrs["SASL_PLAINTEXT"], asAlice("right-secret"))
	for _, c := range []struct{ group, shown, argument string }{
		{"it's $(this); that", "that", `'it'\''s $(this); that'`},
		{"*", `"*"`, ""},
		{"\x1b[2J\u202e", `"\x1b[2J\u202e"`, ""},
		{"not \xff text", "not ? text", ""},
		{strings.Repeat("long", 100), "longlong", ""},
	} {
		must.Get((&kmsg.HeartbeatRequest{Group: c.group}).RequestWith(bounded(t), alice.SeedBrokers()[0]))(t)
		want := ""
		if c.argument != "" {
			want = "klamm acl add --principal User:alice --operation read --group " + c.argument
		}
		if got := await(t, admin, doctor.MissingACL, c.shown).Command; got != want {
			t.Errorf("for the group %q the command is %q, want %q", c.group, got, want)
		}
	}
}

func TestARecordThatIsTooLarge(t *testing.T) {
	t.Parallel()
	addr := start(t, map[string]string{"message.max.bytes": "20"})["PLAINTEXT"]
	refused(t, produce(t, connect(t, addr, kgo.ClientID("up\x1b[Aloader")), "orders"))
	cl := connect(t, addr)
	expectOnly(t, cl, doctor.ClientError, `client "up\x1b[Aloader"`, `Produce is answered with MESSAGE_TOO_LARGE for topic "orders"`, "max.message.bytes")
	if report := doctor.Examine(bounded(t), cl, doctor.Options{Timeout: patience, Since: time.Nanosecond}); len(report.Findings) > 0 {
		t.Errorf("an older error is shown: %+v", report)
	}
}

func TestAnUnknownTopicIsNamedUntilItExists(t *testing.T) {
	t.Parallel()
	addr := start(t)["PLAINTEXT"]
	consumer, cl := connect(t, addr, kgo.ClientID("reader"), kgo.ConsumeTopics("odrers"), kgo.MetadataMaxAge(20*time.Millisecond)), connect(t, addr)
	await(t, cl, doctor.ClientError, `client "reader"`, `UNKNOWN_TOPIC_OR_PARTITION for topic "odrers"`)
	consumer.Close()
	must.Get(kadm.NewClient(cl).CreateTopic(bounded(t), 1, 1, nil, "odrers"))(t)
	expectNothing(t, cl)
}

func TestOneAnswerCountsOnceWhateverItsPartitions(t *testing.T) {
	t.Parallel()
	addr := start(t)["PLAINTEXT"]
	cl := connect(t, addr, kgo.MaxVersions(kversion.V3_0_0()))
	list, fetch := kmsg.NewPtrListOffsetsRequest(), kmsg.NewPtrFetchRequest()
	list.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: "gone"}}
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: "gone"}}
	for partition := range int32(5) {
		list.Topics[0].Partitions = append(list.Topics[0].Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: partition})
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition = partition
		fetch.Topics[0].Partitions = append(fetch.Topics[0].Partitions, wanted)
	}
	must.Get(list.RequestWith(bounded(t), cl.SeedBrokers()[0]))(t)
	must.Get(fetch.RequestWith(bounded(t), cl.SeedBrokers()[0]))(t)
	expectNothing(t, connect(t, addr))
	must.Get(list.RequestWith(bounded(t), cl.SeedBrokers()[0]))(t)
	expectOnly(t, connect(t, addr), doctor.ClientError, `topic "gone"`, "3 times")
}

func TestAVersionThatIsNotServed(t *testing.T) {
	t.Parallel()
	addr := start(t)["PLAINTEXT"]
	connect(t, addr, kgo.MaxVersions(kversion.V0_9_0()), kgo.ConsumeTopics("orders"))
	await(t, connect(t, addr), doctor.ClientError, "v0 is not served", "Upgrade the client")
}

func TestALimitThatAClientKeepsMeeting(t *testing.T) {
	t.Parallel()
	addr := start(t, map[string]string{"socket.request.max.bytes": "2000"})["PLAINTEXT"]
	large := connect(t, addr, kgo.ClientID(strings.Repeat("x", 200)))
	for i := range 3 {
		_, err := (&kmsg.HeartbeatRequest{Group: strings.Repeat("g", 2000+i)}).RequestWith(bounded(t), large.SeedBrokers()[0])
		refused(t, err)
	}
	await(t, connect(t, addr), doctor.ClientError, "socket.request.max.bytes", "3 times")
}
