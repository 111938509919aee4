package config

import (
	"errors"
	"testing"
)

func TestAlterationsGetKafkasKindOfError(t *testing.T) {
	const accepted, invalidConfig, invalidRequest = "accepted", "INVALID_CONFIG", "INVALID_REQUEST"
	for _, c := range []struct {
		scope          Scope
		settings, want string
	}{
		{ScopeTopic, "retention.ms=+0100 retention.bytes=-5 cleanup.policy= internal.segment.bytes=1", accepted},
		{ScopeTopic, "remote.storage.enable=FALSE local.retention.ms=5", accepted},
		{ScopeTopic, "colour=red", invalidConfig},
		{ScopeTopic, "retention.ms=", invalidConfig},
		{ScopeTopic, "retention.ms=-2", invalidConfig},
		{ScopeTopic, "segment.bytes=1048575", invalidConfig},
		{ScopeTopic, "cleanup.policy=compact,", invalidConfig},
		{ScopeTopic, "compression.type=GZIP", invalidConfig},
		{ScopeTopic, "compression.gzip.level=0", invalidConfig},
		{ScopeTopic, "min.cleanable.dirty.ratio=1.1", invalidConfig},
		{ScopeTopic, "min.compaction.lag.ms=10 max.compaction.lag.ms=5", invalidConfig},
		{ScopeTopic, "leader.replication.throttled.replicas=*,0:1", invalidConfig},
		{ScopeTopic, "remote.storage.enable=true", invalidConfig},
		{ScopeBroker, "colour=red num.io.threads=9 log.retention.ms=-5 leader.replication.throttled.rate=0", accepted},
		{ScopeCluster, "min.insync.replicas=2", accepted},
		{ScopeBroker, "min.insync.replicas=2", invalidConfig},
		{ScopeCluster, "max.connections.per.ip=0 max.connections.per.ip.overrides=10.0.0.1:5", accepted},
		{ScopeCluster, "max.connections.per.ip=0", invalidRequest},
		{ScopeBroker, "max.connections.per.ip=0 max.connections.per.ip.overrides=", invalidRequest},
		{ScopeBroker, "node.id=2", invalidRequest},
		{ScopeBroker, "transaction.max.timeout.ms=9", invalidRequest},
		{ScopeBroker, "authorizer.class.name=A", invalidRequest},
		{ScopeCluster, "log.retention.hours=2", invalidRequest},
		{ScopeCluster, "log.retention.ms=x", invalidRequest},
		{ScopeCluster, "log.retention.ms=0", invalidRequest},
		{ScopeCluster, "log.cleanup.policy=compact,compact", invalidRequest},
	} {
		got, err := accepted, Validate(c.scope, pairs(c.settings))
		if errors.Is(err, ErrNotDynamic) {
			got = invalidRequest
		} else if err != nil {
			got = invalidConfig
		}
		if got != c.want {
			t.Errorf("%+v: got %s (%v)", c, got, err)
		}
	}
}

func TestEditList(t *testing.T) {
	for _, c := range []struct {
		current         string
		isSet, subtract bool
		operand, want   string
	}{
		{operand: "compact", want: "delete,compact"},
		{operand: "delete", subtract: true, want: ""},
		{current: "", isSet: true, operand: "compact", want: "compact"},
		{current: "delete,compact", isSet: true, operand: "compact", want: "delete,compact"},
		{current: "compact, delete", isSet: true, operand: "delete,other", subtract: true, want: "compact"},
	} {
		for scope, name := range map[Scope]string{ScopeTopic: "cleanup.policy", ScopeCluster: "log.cleanup.policy"} {
			if got, err := EditList(scope, name, c.current, c.isSet, c.operand, c.subtract); err != nil || got != c.want {
				t.Errorf("%s, %+v: got %q, %v", name, c, got, err)
			}
		}
	}
	for _, name := range []string{"retention.ms", "colour"} {
		_, err := EditList(ScopeTopic, name, "", false, "1", false)
		failsWith(t, err, "not a list")
	}
}
