package config

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// pairs reads key=value items with white space between them; the last one wins.
func pairs(items string) map[string]string {
	values := map[string]string{}
	for item := range strings.FieldsSeq(items) {
		key, raw, _ := strings.Cut(item, "=")
		values[key] = raw
	}
	return values
}

func mustNode(t *testing.T, values map[string]string) *Node {
	t.Helper()
	n, _, err := NewNode(values)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Node{}), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func failsWith(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got error %v, want one line with %q", err, part)
	}
}

func abs(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

const (
	withController = " listeners=PLAINTEXT://:9092,CONTROLLER://:9093 controller.listener.names=CONTROLLER "
	fullMap        = " listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL "
)

func TestNoSettingsGiveALoneNodeOnLoopback(t *testing.T) {
	n, warnings, err := NewNode(nil)
	if err != nil || len(warnings) > 0 {
		t.Fatal(warnings, err)
	}
	same(t, n, &Node{
		ID: 1, IsBroker: true, IsController: true, InterBrokerListener: "PLAINTEXT", Voters: []Voter{{ID: 1}},
		Listeners: []Listener{{Name: "PLAINTEXT", Protocol: "PLAINTEXT", Host: "127.0.0.1", Port: 9092, AdvertisedHost: "127.0.0.1"}},
		LogDirs:   []string{abs(t, "klamm-data")}, MetadataDir: abs(t, "klamm-data"),
	})
}

func TestListenersTakeTheirAdvertisedAddresses(t *testing.T) {
	n := mustNode(t, pairs(`broker.id=0 controller.listener.names=ctl inter.broker.listener.name=in
		listeners=in://0.0.0.0:1,OUT://[::]:1,BARE://:0,NAMED://host:0,CTL://:3
		advertised.listeners=IN://a:5,out://[::1]:5 controller.quorum.voters=0@c:7,1@d:7
		listener.security.protocol.map=in:plaintext,OUT:PLAINTEXT,BARE:PLAINTEXT,NAMED:PLAINTEXT,CTL:PLAINTEXT,SSL:SSL`))
	same(t, n.Listeners, []Listener{
		{"IN", "PLAINTEXT", "0.0.0.0", 1, "a", 5, false},
		{"OUT", "PLAINTEXT", "::", 1, "::1", 5, false},
		{"BARE", "PLAINTEXT", "", 0, "", 0, false},
		{"NAMED", "PLAINTEXT", "host", 0, "host", 0, false},
		{"CTL", "PLAINTEXT", "", 3, "c", 7, true},
	})
	same(t, n.ID, 0)
	same(t, []string{n.InterBrokerListener, n.ControllerListener}, []string{"IN", "CTL"})
}

func TestAdvertisingAloneListensOnEveryInterface(t *testing.T) {
	n := mustNode(t, pairs("advertised.listeners=PLAINTEXT://far:19092"))
	same(t, n.Listeners, []Listener{{"PLAINTEXT", "PLAINTEXT", "", 9092, "far", 19092, false}})
}

func TestOnlyANodeThatBootstrapsFromItselfIsALoneVoter(t *testing.T) {
	const controllerOnly = " process.roles=controller listeners=CONTROLLER://:9093 controller.listener.names=CONTROLLER "
	for settings, want := range map[string][]Voter{
		withController + fullMap + bootstrapKey + "=localhost:9093":                                              {{1, "localhost:9093"}},
		controllerOnly + bootstrapKey + "=me:19093 advertised.listeners=CONTROLLER://me:19093":                   {{1, "me:19093"}},
		controllerOnly + bootstrapKey + "=localhost:9093 listeners=CONTROLLER://127.0.0.1:9093":                  {{1, "localhost:9093"}},
		controllerOnly + bootstrapKey + "=localhost:9093 listeners=CONTROLLER://127.0.0.2:9093":                  nil,
		controllerOnly + bootstrapKey + "=elsewhere.invalid:9093":                                                nil,
		controllerOnly + bootstrapKey + "=localhost:9094":                                                        nil,
		controllerOnly + bootstrapKey + "=localhost:9093,localhost:9094":                                         nil,
		"process.roles=broker controller.listener.names=CONTROLLER" + fullMap + bootstrapKey + "=localhost:9093": nil,
	} {
		t.Run(settings, func(t *testing.T) { same(t, mustNode(t, pairs(settings)).Voters, want) })
	}
}

func TestABadSettingIsNamedWithItsValueAndCause(t *testing.T) {
	for settings, want := range map[string]string{
		"num.partitions=many":              `num.partitions="many": must be a whole number`,
		"num.partitions=0":                 `num.partitions="0": must be at least 1`,
		"num.io.threads=3000000000":        `does not fit in 32 bits`,
		"delete.topic.enable=yes":          `must be true or false`,
		"log.retention.hours=0":            `log.retention.hours="0"`,
		"log.dirs=":                        `log.dirs="": must be a list`,
		"log.dirs=a,./a":                   `twice`,
		"node.id=1 broker.id=2":            `broker.id="2": must equal node.id`,
		"process.roles=":                   `must hold broker`,
		"process.roles=broker":             `needs controller.quorum.voters`,
		"process.roles=controller":         `process.roles lacks broker`,
		"replica.lag.time.max.ms=100":      `replica.lag.time.max.ms="100": must be at least replica.fetch.wait.max.ms`,
		"broker.session.timeout.ms=100":    `must be at least broker.heartbeat.interval.ms`,
		"replica.selector.class=my.Own":    `replica.selector.class="my.Own"`,
		"create.topics=a:0":                `partitions must be from 1`,
		"listeners=localhost:9092":         `is not NAME://HOST:PORT`,
		"listeners=PLAINTEXT://::1:9092":   `is not HOST:PORT`,
		"listeners=PLAINTEXT://:70000":     `from 0 to 65535`,
		"listeners=A://:1,a://:2":          `two listeners are named A`,
		"listeners=A://:1,B://:1":          `A and B both use port 1`,
		"listeners=A://:1":                 `listener "A" has no protocol`,
		"listeners=CONTROLLER://:1":        `controller.listener.names="": must name`,
		"controller.listener.names=C":      `"C" is not in listeners`,
		"inter.broker.listener.name=X":     `must name one of the listeners PLAINTEXT`,
		"advertised.listeners=X://a:1":     `X is not in listeners`,
		protocolMapKey + "=PLAINTEXT":      `is not NAME:PROTOCOL`,
		votersKey + "=a:1":                 `is not ID@HOST:PORT`,
		votersKey + "=1@a:1,1@b:1":         `two voters have the id 1`,
		votersKey + "=1@a:1,2@a:1":         `two voters have the address a:1`,
		votersKey + "=2@a:1":               `lacks this controller`,
		votersKey + "=1@a:1,2@b:1":         `controller.listener.names="": must be set`,
		bootstrapKey + "=:1":               `has no host`,
		"authorizer.class.name=A":          `authorizer.class.name="A"`,
		"create.topic.policy.class.name=P": `cannot load Java classes`,
		"max.connections.per.ip=0":         `nobody could connect`,

		"offsets.topic.num.partitions=10000":                                    `from 1 to 9990`,
		"transaction.state.log.num.partitions=10000":                            `from 1 to 9990`,
		"share.coordinator.state.topic.num.partitions=10000":                    `from 1 to 9990`,
		"offsets.topic.segment.bytes=1048575":                                   `must be at least 1048576`,
		"transaction.state.log.segment.bytes=1048575":                           `must be at least 1048576`,
		"share.coordinator.state.topic.segment.bytes=1048575":                   `must be at least 1048576`,
		"security.inter.broker.protocol=SSL":                                    `no listener has that name`,
		"security.inter.broker.protocol=PLAINTEXT inter.broker.listener.name=X": `cannot be set together`,
		"advertised.listeners=PLAINTEXT://0.0.0.0:1":                            `nobody can connect to 0.0.0.0`,
		"controller.listener.names=PLAINTEXT":                                   `a broker needs a listener`,
		"process.roles=broker " + votersKey + "=1@a:1":                          `process.roles lacks controller`,
		"process.roles=broker" + withController:                                 `CONTROLLER is a controller listener`,
		withController + protocolMapKey + "=PLAINTEXT:PLAINTEXT":                `listener "CONTROLLER" has no protocol`,
		"listeners=SSL://:1,C://:2 controller.listener.names=C":                 `listener "C" has no protocol`,
		"principal.builder.class=my.Own":                                        `cannot load Java classes`,
	} {
		t.Run(settings, func(t *testing.T) {
			_, _, err := NewNode(pairs(settings))
			failsWith(t, err, want)
		})
	}
}

func TestAKeyWithoutEffectGetsOneWarningThatHidesItsValue(t *testing.T) {
	for key, want := range map[string]string{
		"num.io.threads":                      jvmReason,
		"queued.max.requests":                 jvmReason,
		"transaction.two.phase.commit.enable": featureReason,
		"log.local.retention.ms":              featureReason,
		"colour":                              "neither Klamm nor Kafka 4.4 knows it",
		"num.partitons":                       "did you mean num.partitions?",
		"retention.ms":                        "did you mean log.retention.ms?",
	} {
		_, warnings, err := NewNode(map[string]string{key: "271828"})
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], key) ||
			!strings.HasSuffix(warnings[0], want) || strings.Contains(warnings[0], "271828") {
			t.Errorf("%s: got %q, %v; want a warning that ends in %q", key, warnings, err, want)
		}
	}
}

func TestBlankOptionalSettingsCountAsUnset(t *testing.T) {
	n, warnings, err := NewNode(pairs("broker.rack= metadata.log.dir= authorizer.class.name= replica.selector.class="))
	if err != nil || len(warnings) > 0 {
		t.Fatal(warnings, err)
	}
	same(t, n, mustNode(t, nil))
}
