package config

import "strings"

// The assignors that Klamm has.
const (
	UniformAssignor = "uniform"
	RangeAssignor   = "range"
	SimpleAssignor  = "simple"
)

// A tunable is a group setting with its default and its bounds among the
// broker's: "share.x" has group.share.x, group.share.min.x and group.share.max.x.
type tunable struct {
	name, def, least, most string
	limit                  limit // of the group's own value
	brokerLimits           [3]limit
	doc                    string
}

var (
	allPositive    = [3]limit{atLeast(1), atLeast(1), atLeast(1)}
	allNonNegative = [3]limit{atLeast(0), atLeast(0), atLeast(0)}
)

const (
	sessionDoc    = "How long a member may stay silent before it is removed."
	heartbeatDoc  = "Time between the heartbeats of a member that has its whole assignment."
	assignmentDoc = "Least time between two computations of the group's assignment."
)

var tunables = []tunable{
	{"consumer.session.timeout.ms", "45000", "45000", "60000", atLeast(1), allPositive, sessionDoc},
	{"consumer.heartbeat.interval.ms", "5000", "5000", "15000", atLeast(1), allPositive, heartbeatDoc},
	{"consumer.assignment.interval.ms", "1000", "0", "15000", atLeast(0), allNonNegative, assignmentDoc},
	{"share.session.timeout.ms", "45000", "45000", "60000", atLeast(1), allPositive, sessionDoc},
	{"share.heartbeat.interval.ms", "5000", "5000", "15000", atLeast(1), allPositive, heartbeatDoc},
	{"share.assignment.interval.ms", "1000", "0", "15000", atLeast(0), allNonNegative, assignmentDoc},
	{"share.record.lock.duration.ms", "30000", "15000", "60000", atLeast(1000),
		[3]limit{between(1000, 3_600_000), between(1000, 30_000), between(30_000, 3_600_000)},
		"How long a member may hold a record before another can have it."},
	{"share.delivery.count.limit", "5", "2", "10", atLeast(2),
		[3]limit{between(2, 10), between(2, 5), between(5, 25)},
		"Most times that one record is delivered."},
	{"share.partition.max.record.locks", "2000", "100", "4000", atLeast(100),
		[3]limit{between(100, 10_000), between(100, 2000), between(2000, 10_000)},
		"Most records of one partition that are in flight."},
}

// brokerNames returns the names of the default, the lower and the upper bound.
func (t *tunable) brokerNames() (def, least, most string) {
	kind, rest, _ := strings.Cut(t.name, ".")
	return "group." + t.name, "group." + kind + ".min." + rest, "group." + kind + ".max." + rest
}

const noDeadLetters = "dead-letter queues"

// perGroupSettings are set on a group, as resource type 32.
var perGroupSettings = append(tunableGroupSettings(), []setting{
	{name: "share.auto.offset.reset", kind: text, def: "latest", limit: shareReset,
		doc: "Where the group starts in a partition that is new to it."},
	{name: "share.isolation.level", kind: text, def: "read_uncommitted", limit: oneOf("read_committed", "read_uncommitted"),
		doc: "Whether records of open and aborted transactions are delivered."},
	{name: "share.renew.acknowledge.enable", kind: boolean, def: "true",
		doc: "Whether a member may extend its hold on a record."},
	{name: "errors.deadletterqueue.topic.name", kind: text, def: "",
		limit: only("empty, because Klamm has no "+noDeadLetters, func(v value) bool { return v.text == "" }),
		doc:   "Topic for records that could not be delivered."},
	{name: "errors.deadletterqueue.copy.record.enable", kind: boolean, def: "false", limit: fixedAt("false", noDeadLetters),
		doc: "Whether that topic gets the records' contents."},
}...)

var brokerAssignedSettings = append([]setting{
	{name: "group.consumer.assignors", kind: list, def: "uniform,range",
		limit: only("uniform, range or both", func(v value) bool {
			return len(v.items) > 0 && someOf(UniformAssignor, RangeAssignor).check(v) == nil
		}),
		doc: "Assignors that members of consumer groups may ask for; the first is the default."},
	{name: "group.consumer.max.size", kind: integer, def: maxInt, limit: atLeast(1),
		doc: "Most members in a consumer group."},
	{name: "group.consumer.migration.policy", kind: text, def: "bidirectional", limit: anyCase("bidirectional", "upgrade", "downgrade", "disabled"),
		doc: "Which way a group with members may change between the classic and the consumer protocol."},
	{name: "group.share.assignors", kind: list, def: SimpleAssignor, limit: fixedAt(SimpleAssignor, "other assignor for share groups"),
		doc: "Assignor of share groups."},
	{name: "group.share.max.size", kind: integer, def: "200", limit: between(1, 1000),
		doc: "Most members in a share group."},
	{name: "group.share.max.share.sessions", kind: integer, def: "2000", limit: atLeast(1),
		doc: "Most share consumers that fetch from one broker."},
}, tunableBrokerSettings()...)

func tunableGroupSettings() []setting {
	var settings []setting
	for _, t := range tunables {
		def, _, _ := t.brokerNames()
		settings = append(settings, setting{name: t.name, kind: integer, def: t.def, limit: t.limit, doc: t.doc, brokerNames: []string{def}})
	}
	return settings
}

func tunableBrokerSettings() []setting {
	var settings []setting
	for _, t := range tunables {
		def, least, most := t.brokerNames()
		var traits trait
		if t.doc == assignmentDoc {
			traits = dynamic
		}
		settings = append(settings,
			setting{name: def, kind: integer, def: t.def, limit: t.brokerLimits[0], traits: traits, doc: t.doc},
			setting{name: least, kind: integer, def: t.least, limit: t.brokerLimits[1], doc: "Lowest " + t.name + " that a group may have."},
			setting{name: most, kind: integer, def: t.most, limit: t.brokerLimits[2], doc: "Highest " + t.name + " that a group may have."})
	}
	return settings
}

// tunableOrderings pairs broker settings of which the first must not exceed the second.
func tunableOrderings() [][2]string {
	var pairs [][2]string
	for _, t := range tunables {
		def, least, most := t.brokerNames()
		pairs = append(pairs, [2]string{least, def}, [2]string{def, most})
	}
	return pairs
}
