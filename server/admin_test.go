package server_test

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestOnlyABrokerItselfAltersItsSettings(t *testing.T) {
	t.Parallel()
	conn := direct(t, start(t, options(t, 2, nil)).Addrs()[0])
	replace, edit := new(kmsg.AlterConfigsRequest), new(kmsg.IncrementalAlterConfigsRequest)
	for _, id := range []string{"1", "2"} {
		replace.Resources = append(replace.Resources, kmsg.AlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: id})
		edit.Resources = append(edit.Resources, kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: id})
	}
	var got []int16
	for _, r := range must.Get(conn.Call(bounded(t), replace))(t).(*kmsg.AlterConfigsResponse).Resources {
		got = append(got, r.ErrorCode)
	}
	for _, r := range must.Get(conn.Call(bounded(t), edit))(t).(*kmsg.IncrementalAlterConfigsResponse).Resources {
		got = append(got, r.ErrorCode)
	}
	if refused := kerr.InvalidRequest.Code; !slices.Equal(got, []int16{0, refused, 0, refused}) {
		t.Errorf("got the codes %v", got)
	}
}

func TestAdminRequestThatNamesFarMoreThanExistsLosesItsConnection(t *testing.T) {
	t.Parallel()
	conn := direct(t, start(t, options(t, 1, map[string]string{"create.topics": "a:5:1"})).Addrs()[0])
	election := func(partitions int) kmsg.Request {
		return &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "a", Partitions: make([]int32, partitions)}}}
	}
	const tooMany = 20_006
	for _, req := range []kmsg.Request{
		election(tooMany),
		&kmsg.DeleteTopicsRequest{Version: 1, TopicNames: make([]string, tooMany)},
		&kmsg.IncrementalAlterConfigsRequest{Resources: make([]kmsg.IncrementalAlterConfigsRequestResource, tooMany)},
		&kmsg.AlterPartitionAssignmentsRequest{Topics: make([]kmsg.AlterPartitionAssignmentsRequestTopic, tooMany)},
	} {
		if _, err := conn.Call(bounded(t), req); !errors.Is(err, io.EOF) {
			t.Errorf("%T: got %v", req, err)
		}
	}
	must.Get(conn.Call(bounded(t), election(tooMany-1)))(t)
}

func TestClientsSizeLimitDoesNotHoldBackTheQuorum(t *testing.T) {
	t.Parallel()
	s := start(t, options(t, 3, map[string]string{"socket.request.max.bytes": "4096"}))
	must.Get(admin(t, s).CreateTopic(bounded(t), 200, 1, nil, "wide"))(t)
}
