package guard

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
)

type rig struct {
	*Authorizer
	t       *testing.T
	applied *metadata.Image
	log     bytes.Buffer
}

func newRig(t *testing.T, settings config.Authorizer) *rig {
	r := &rig{t: t, applied: metadata.Empty()}
	r.Authorizer = New(&settings, func() *metadata.Image { return r.applied }, slog.New(slog.NewTextHandler(&r.log, nil)))
	return r
}

func (r *rig) apply(records ...metadata.Record) {
	var err error
	if r.applied, err = r.applied.Apply(r.applied.Index()+1, records); err != nil {
		r.t.Fatal(err)
	}
}

// user connects over IPv4 to a socket that also takes IPv6.
func (r *rig) user(name string) Caller {
	return r.Caller(&session.Client{Principal: "User:" + name, RemoteAddr: &net.TCPAddr{IP: net.ParseIP("::ffff:10.1.2.3")}})
}

func annMay(op kmsg.ACLOperation, resource kmsg.ACLResourceType, prefix string) metadata.ACL {
	return metadata.ACL{
		ResourceType: resource, Pattern: kmsg.ACLResourcePatternTypePrefixed, Name: prefix,
		Principal: "User:ann", Host: "10.1.2.3", Operation: op, Permission: kmsg.ACLPermissionTypeAllow,
	}
}

func TestOnlySuperUsersAreAllowedUntilTheACLsAreLoaded(t *testing.T) {
	r := newRig(t, config.Authorizer{SuperUsers: []string{"User:node"}, AllowIfNoACL: true})
	if r.user("ann").May(ClusterAction, Cluster, "") || !r.user("node").May(ClusterAction, Cluster, "") {
		t.Error("a wrong decision before Load")
	}
	if r.Load(); !r.user("ann").May(ClusterAction, Cluster, "") {
		t.Error("a resource without ACLs is closed after Load")
	}
}

func TestACallerFollowsTheACLs(t *testing.T) {
	r := newRig(t, config.Authorizer{})
	r.Load()
	ann, rule := r.user("ann"), annMay(Read, Topic, "orders")
	for i, record := range []metadata.Record{metadata.ACLRecord{ACL: rule}, metadata.RemoveACLRecord{ACL: rule}} {
		if r.apply(record); ann.May(Read, Topic, "orders") != (i == 0) {
			t.Errorf("%T has no effect", record)
		}
	}
}

func TestDenialsAreLoggedAtABoundedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, config.Authorizer{})
		for range 100 {
			_ = r.user("ann").Check(Write, TransactionalID, "pay\ner")
		}
		time.Sleep(time.Second)
		r.user("ann").May(Read, Topic, "not logged")
		_ = r.user("ann").Check(ClusterAction, Cluster, "")
		lines := slices.Collect(strings.Lines(r.log.String()))
		if len(lines) != maxDenialsLoggedPerSecond+1 ||
			!strings.Contains(lines[0], `principal=User:ann host=10.1.2.3 operation=Write resource="TransactionalId:pay\ner"`) ||
			!strings.Contains(lines[len(lines)-1], "operation=ClusterAction resource=Cluster:kafka-cluster unlogged=90") {
			t.Errorf("the log is\n%s", &r.log)
		}
	})
}

func TestRefusalsKeepTheirPlacesAmongTheAnswers(t *testing.T) {
	r := newRig(t, config.Authorizer{})
	r.apply(metadata.ACLRecord{ACL: annMay(Delete, Group, "open")})
	r.Load()
	req := &kmsg.DeleteGroupsRequest{Groups: []string{"a", "open-1", "b", "c", "open-2", "d"}}
	resp := OnEach(Group, Delete).Apply(r.user("ann"), req, func() kmsg.Response {
		resp := new(kmsg.DeleteGroupsResponse)
		for _, group := range req.Groups {
			resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: group})
		}
		return resp
	})
	var got string
	for _, g := range resp.(*kmsg.DeleteGroupsResponse).Groups {
		got += fmt.Sprint(g.Group, ":", g.ErrorCode, " ")
	}
	if want := "a:30 open-1:0 b:30 c:30 open-2:0 d:30 "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestATopicIDThatIsUnknownWhenCheckedNeverReachesTheHandler(t *testing.T) {
	r := newRig(t, config.Authorizer{AllowIfNoACL: true})
	r.Load()
	req := &kmsg.OffsetCommitRequest{Version: 10, Topics: []kmsg.OffsetCommitRequestTopic{
		{TopicID: [16]byte{1}, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: 3}}},
	}}
	resp := OnEach(Topic, Read).Apply(r.user("ann"), req, nil).(*kmsg.OffsetCommitResponse)
	if p := resp.Topics[0].Partitions[0]; resp.Topics[0].TopicID != [16]byte{1} || p.Partition != 3 || p.ErrorCode != kerr.UnknownTopicID.Code {
		t.Errorf("got %+v", resp)
	}
}
