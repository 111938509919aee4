package api

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func denyingAll() *guard.Authorizer {
	return guard.New(&config.Authorizer{}, metadata.Empty, slog.New(slog.DiscardHandler))
}

func bothTables() []*Dispatcher {
	return []*Dispatcher{brokerTable(), ControllerDispatcher(&config.Node{}, nil, nil, nil)}
}

func TestEveryRouteHasARule(t *testing.T) {
	for _, d := range bothTables() {
		for key, r := range d.routes {
			if r.rule.Needs == "" {
				t.Errorf("API %d (%s) has no rule", key, kmsg.NameForKey(key))
			}
		}
	}
}

func TestARouteWithoutARuleIsServedOnlyWhileACLsAreOff(t *testing.T) {
	for access, served := range map[*guard.Authorizer]bool{nil: true, denyingAll(): false} {
		d := newDispatcher(1, nil, access, answering(0, 0, fewFields, new(Broker).listOffsets))
		if _, err := d.Admit(kmsg.ListOffsets.Int16(), 0); (err == nil) != served {
			t.Errorf("with ACLs %v: %v", access != nil, err)
		}
	}
}

func TestAStrangersMessageBetweenNodesIsNotDecoded(t *testing.T) {
	d := ControllerDispatcher(&config.Node{}, nil, denyingAll(), nil)
	d.image = metadata.Empty
	for _, newRequest := range peer.Requests() {
		call := &session.Request{Client: &session.Client{Principal: "User:ann"}, Header: wire.RequestHeader{Key: newRequest().Key()}, Body: []byte{0xff}}
		if reply := d.Serve(t.Context(), call); reply.Response == nil {
			t.Errorf("API %d: %v", call.Header.Key, reply.Close)
		}
	}
}

func TestAReplicaIDFreesOnlyAFetchFromQuotas(t *testing.T) {
	for req, want := range map[kmsg.Request]bool{
		&kmsg.FetchRequest{Version: 12, ReplicaID: 1}:               true,
		&kmsg.FetchRequest{Version: 12, ReplicaID: -1}:              false,
		&kmsg.ListOffsetsRequest{Version: 7, ReplicaID: 1}:          false,
		&kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: 1}: false,
	} {
		if onlyNodesSend(req) != want {
			t.Errorf("%+v: want %v", req, want)
		}
	}
}

func TestMessagesBetweenNodesAreRefusedToOthers(t *testing.T) {
	stranger, seen := denyingAll().Caller(&session.Client{Principal: session.Anonymous}), 0
	for _, d := range bothTables() {
		for key, r := range d.routes {
			if !r.unlisted {
				continue
			}
			seen++
			resp := r.rule.Apply(stranger, r.newRequest(), func() kmsg.Response {
				t.Fatalf("API %d reached its handler", key)
				return nil
			})
			// Each of these answers begins with its code.
			if data := resp.AppendTo(nil); !bytes.HasPrefix(data, []byte{0, byte(kerr.ClusterAuthorizationFailed.Code)}) {
				t.Errorf("API %d is answered %+v", key, resp)
			}
		}
	}
	if seen == 0 {
		t.Error("the tables have no such messages")
	}
}
