package controller

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAFaultOfTheControllerCostsOnlyItsRequest(t *testing.T) {
	for name, random := range map[string]io.Reader{"panic": nil, "one id for two topics": bytes.NewReader(make([]byte, 32))} {
		c := newCluster(t, 1)
		got := New(random, c.Now).Handle(c.Input, creation(sized("a", 1, 1), sized("b", 1, 1)))
		if got.Fault == nil || got.Records != nil || codes(got.Response)[0] != kerr.UnknownServerError.Code {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestALongNameIsNotRepeatedForEachPartition(t *testing.T) {
	c, name := newCluster(t, 1), strings.Repeat("x", 30_000)
	for _, req := range []kmsg.Request{election(preferredElection, name, 0, 1, 2), move(name, 1)} {
		if size := len(c.do(req).AppendTo(nil)); size > len(name)+1000 {
			t.Errorf("%T is answered with %d bytes", req, size)
		}
	}
}

func TestABrokersSettingsCannotGrowWithoutBound(t *testing.T) {
	c := newCluster(t, 1)
	setting := func(i int) kmsg.Request {
		return edit(kmsg.ConfigResourceTypeBroker, "1", kmsg.IncrementalAlterConfigOpSet, fmt.Sprintf("plugin.%d=%s", i, strings.Repeat("x", 32_000)))
	}
	for i := range 32 {
		c.succeed(setting(i))
	}
	c.refuse(setting(32), kerr.InvalidRequest)
}

func TestAlteringManyGroupsCostsInProportion(t *testing.T) {
	allocated := func(groups int) uint64 {
		c, req := newCluster(t, 1), new(kmsg.IncrementalAlterConfigsRequest)
		for i := range groups {
			one := edit(kmsg.ConfigResourceTypeGroupConfig, fmt.Sprint(i), kmsg.IncrementalAlterConfigOpSet, "consumer.session.timeout.ms=50000")
			req.Resources = append(req.Resources, one.Resources...)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		c.succeed(req)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if few, many := allocated(100), allocated(1000); many > 20*few {
		t.Errorf("100 groups took %d bytes, and 1000 took %d", few, many)
	}
}
