package seed

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/klamm-broker/klamm/internal/config"
)

const sample = `# Données de test
topics:
  - name: orders
    partitions: 3
    configs:
      cleanup.policy: [compact, delete]
      retention.ms: -1
    records:
      - key: 007
        value: {city: Zürich, total: 1.10}
        headers: {trace: no}
        timestamp: 2024-01-01
      - key: "007"
        value: |
          two
          lines
groups:
  - {name: workers, configs: {share.auto.offset.reset: earliest}}
users:
  - {name: zoë, password: 1e3}
acls:
  - principal: User:zoë
    operations: [read, describe_configs]
    resource: topic
    name: ord
    pattern: prefixed
`

func mustParse(t *testing.T, text string) *Seed {
	t.Helper()
	s, err := Parse("seed.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, topic := range s.topics {
		if err := topic.deal(1); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func show(b []byte) string {
	if b == nil {
		return "null"
	}
	return "«" + string(b) + "»"
}

// lines spells out all that a seed holds.
func (s *Seed) lines() (lines []string) {
	for _, t := range s.topics {
		lines = append(lines, fmt.Sprint(t.spec))
		for partition, records := range t.records {
			for _, r := range records {
				line := fmt.Sprint(partition, " ", show(r.key), " ", show(r.value), " ", r.timestamp)
				for _, h := range r.headers {
					line += " " + h.Key + "=" + show(h.Value)
				}
				lines = append(lines, line)
			}
		}
	}
	for _, g := range s.groups {
		lines = append(lines, fmt.Sprint(g.name, g.configs))
	}
	for _, u := range s.users {
		lines = append(lines, fmt.Sprint(u))
	}
	for _, a := range s.acls {
		lines = append(lines, fmt.Sprint(a))
	}
	return lines
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	want := []string{
		"{orders 3 -1 map[cleanup.policy:compact,delete retention.ms:-1]}",
		`1 «007» «{"city":"Zürich","total":1.10}» 1704067200000 trace=«no»`,
		"1 «007» «two\nlines\n» -1",
		"workersmap[share.auto.offset.reset:earliest]",
		"{zoë 1e3}",
		"{TOPIC PREFIXED ord User:zoë * READ ALLOW}",
		"{TOPIC PREFIXED ord User:zoë * DESCRIBE_CONFIGS ALLOW}",
	}
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean":            sample,
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(sample, "\n", "\r"),
		"BOM":              "\ufeff" + crlf,
		"UTF-16LE":         asUTF16(crlf, binary.LittleEndian),
		"UTF-16BE":         asUTF16(sample, binary.BigEndian),
		"no last line end": strings.TrimSpace(sample),
		"document marks":   "---\n" + sample + "---\n",
		"tab after colon":  strings.ReplaceAll(sample, ": ", ":\t"),
		"letter case": strings.NewReplacer("topics:", "Topics:", "partitions:", "PARTITIONS:", "resource: topic", "Resource: TOPIC",
			"describe_configs", "DescribeConfigs", "prefixed", "Prefixed", "User:", "user:").Replace(sample),
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, mustParse(t, text).lines()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func withRecord(fields string) string {
	return "topics:\n  - name: t\n    records:\n      - " + fields + "\n"
}

func TestValuesAreReadAsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"no": "«no»", "007": "«007»", "1e3": "«1e3»", "1.10": "«1.10»", "0x1F": "«0x1F»", "True": "«True»", "12:30:45": "«12:30:45»",
		"2024-01-01": "«2024-01-01»", "!!str null": "«null»", `"~"`: "«~»", `""`: "«»", "~": "null", "null": "null", "NULL": "null",
		"!!binary AP8=": "«\x00\xff»", `!!binary ""`: "«»", "{}": "«{}»", "[]": "«[]»", `'{"a": 1}'`: `«{"a": 1}»`,
		`{z: no, a: [1e3, 1.10, -0, True, ~, "007", 2024-01-01, <é>], 1: 12345678901234567890123}`: `«{"z":"no","a":[1e3,1.10,-0,true,null,"007","2024-01-01","<é>"],"1":12345678901234567890123}»`,
		"{a: &x {b: 1, c: 2}, d: {<<: *x, c: 3}}":                                                  `«{"a":{"b":1,"c":2},"d":{"c":3,"b":1}}»`,
	} {
		if got := show(mustParse(t, withRecord("value: "+typed)).topics[0].records[0][0].value); got != want {
			t.Errorf("%s gives %s, want %s", typed, got, want)
		}
	}
}

func TestTimestampsAndHeaders(t *testing.T) {
	for typed, want := range map[string]string{
		"timestamp: 1706693400000":                "1706693400000",
		"timestamp: 2024-01-31T09:30:00Z":         "1706693400000",
		"timestamp: 2024-01-31 09:30:00":          "1706693400000",
		"timestamp: 2024-01-31t10:30:00.25+01:00": "1706693400250",
		"timestamp: 2024-01-31T10:30:00+0100":     "1706693400000",
		"headers: [a: 1, a: ~, b: '']":            "-1 a=«1» a=null b=«»",
	} {
		if got := mustParse(t, withRecord("value: v\n        "+typed)).lines()[1]; got != "0 null «v» "+want {
			t.Errorf("%s gives %s, want %s", typed, got, want)
		}
	}
}

func TestRecordsGoWhereJavasClientPutsThem(t *testing.T) {
	// The partitions of keys are from BuiltInPartitioner.partitionForKey of Kafka 4.4.0.
	got := mustParse(t, `topics:
  - name: t
    partitions: 12
    records:
      - {key: alice, value: 1}
      - {key: Zürich, value: 2}
      - {key: "", value: 3}
      - {key: alice, value: 4, partition: 11}
      - {value: 5}
      - {value: 6}
`).lines()[1:]
	want := []string{"0 null «5» -1", "1 «Zürich» «2» -1", "1 null «6» -1", "9 «alice» «1» -1", "9 «» «3» -1", "11 «alice» «4» -1"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// refusalOf also checks the seed against a lone node.
func refusalOf(t *testing.T, text string, settings map[string]string) string {
	t.Helper()
	s, err := Parse("seed.yaml", []byte(text))
	if err == nil {
		node, _, nodeErr := config.NewNode(settings)
		if nodeErr != nil {
			t.Fatal(nodeErr)
		}
		err = s.Check([]*config.Node{node})
	}
	if err == nil {
		t.Fatalf("%.300q is accepted", text)
	}
	return err.Error()
}

func TestAWrongFileIsRefusedWithItsLineAndField(t *testing.T) {
	acl := func(fields string) string { return "acls:\n  - {principal: User:a, " + fields + "}" }
	bomb := "topics:\n- name: t\n  records:\n  - value: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("  - value: &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for _, c := range []struct{ text, want string }{
		{"- a", "line 1: must be a mapping"},
		{"topics:\ntopic:\n  - name: a", `line 2: the key "topic" is not one of topics, groups, users, acls`},
		{"topics: []\n\ntopics: []", `line 3: the key "topics" is on line 1 already`},
		{"topics: []\nTopics: []", "line 2: topics is given twice"},
		{"topics:\n  orders: {}", "line 2, topics: must be a list"},
		{"topics: []\n---\nusers: []", "line 3: this is a second YAML document"},
		{"topics:\n  - name: a\n\tpartitions: 1\n", "line 3: YAML does not indent with tabs"},
		{"topics:\n  - name: a\n  - name: b\n    partitions: 1\n   replicas: 1\nusers:\n", "line 5: this is not YAML"},
		{"topics:\n  - name: a\n  - name: caf\xe9\nusers:\n", "line 3: the text is not UTF-8"},
		{asUTF16("topics:\n- name: a\n- nme: b", binary.LittleEndian), `line 3, topics[1]: the key "nme"`},
		{"topics:\n- name:\u00a0a\n  partitions: 1", "line 2: this line has a no-break space"},
		{"topics:\n- partitions: 1", "line 2, topics[0].name: is missing"},
		{"topics:\n- name: café", `line 2, topics[0].name: topic name "café" contains 'é'`},
		{"topics:\n- name: __consumer_offsets", "line 2, topics[0].name: the brokers keep"},
		{"topics:\n- name: a.b\n- name: a_b", `line 3, topics[1]: topic "a_b" clashes with topic "a.b" of line 2`},
		{"topics:\n- {name: a, partitions: 1e3}", "line 2, topics[0].partitions: must be a whole number from 1 to 9900"},
		{"topics:\n- name: a\n  replicas: 3", "line 3, topics[0].replicas: 3 replicas need as many brokers, and the cluster has 1"},
		{"topics:\n- name: a\n  configs:\n    retention: 1", `line 4, topics[0].configs.retention: "retention" is not a topic setting`},
		{"topics:\n- name: a\n  configs:\n    retention.ms: 7d", "line 4, topics[0].configs.retention.ms: "},
		{"topics:\n- name: a\n  configs: {min.compaction.lag.ms: 2, max.compaction.lag.ms: 1}", "line 3, topics[0].configs: "},
		{"topics:\n- name: a\n  configs: {cleanup.policy: compact}\n  records:\n  - {key: k, value: v}\n  - value: v", "line 6, topics[0].records[1]: "},
		{"groups:\n- name: g\n  configs: {share.auto.offset.reset: soon}", "line 3, groups[0].configs: "},
		{withRecord("{value: v, partition: 1}"), "line 4, topics[0].records[0]: partition must be from 0 to 0, not 1"},
		{withRecord("key: k"), "line 4, topics[0].records[0]: has no value"},
		{withRecord("value: #fff"), "line 4, topics[0].records[0].value: is blank"},
		{withRecord("value: {text: hello, world}"), "line 4, topics[0].records[0].value.world: is blank"},
		{withRecord("value: {zip: 007}"), "line 4, topics[0].records[0].value.zip: 007 may be a number or text"},
		{withRecord("value: {a: 1, a: 2}"), `line 4, topics[0].records[0].value: the key "a" is on line 4 already`},
		{withRecord("value: {{name}}"), "line 4, topics[0].records[0].value: a key must be text"},
		{withRecord("value: !important news"), "line 4, topics[0].records[0].value: a value that starts with !"},
		{withRecord("value: !!binary xyz"), "line 4, topics[0].records[0].value: !!binary must be base64"},
		{withRecord("{value: v, timestamp: 01/02/2024}"), "line 4, topics[0].records[0].timestamp: must be milliseconds"},
		{withRecord("{value: v, timestamp: 2999-01-01}"), "line 4, topics[0].records[0]: "},
		{withRecord("value: " + strings.Repeat("x", 1<<20)), "line 4, topics[0].records[0]: "},
		{withRecord("value: " + strings.Repeat("[", 200) + strings.Repeat("]", 200)), "is nested more than 100 deep"},
		{withRecord("value: &a [*a]"), "line 4: with its aliases written out"},
		{bomb, "line 11: with its aliases written out, the seed would pass 64 MiB"},
		{strings.Repeat("#", maxFileBytes+1), "seed.yaml: a seed may have at most 8 MiB"},
		{"acls:\n  - {principal: alice}", "line 2, acls[0].principal: must be a type, a colon and a name"},
		{acl("resource: queue"), `line 2, acls[0].resource: "queue" is not topic, group`},
		{acl("resource: topic, operations: read"), "line 2, acls[0].name: is missing"},
		{acl("resource: topic, name: a*, operations: read"), `acls[0].name: no topic can match "a*"`},
		{acl("resource: topic, name: 'a, b', operations: read"), `acls[0].name: no topic can match "a, b"`},
		{acl("resource: group, name: '*', pattern: prefixed, operations: read"), `acls[0].name: "*" stands for all names only with`},
		{"acls:\n  - principal: User:a, User:b", "line 2, acls[0].principal: must be one principal"},
		{acl("resource: topic, name: a, operations: []"), "acls[0].operations: is empty"},
		{acl("resource: topic, name: a, operations: [read, any]"), `acls[0].operations[1]: "any" is not an operation`},
		{acl("resource: group, name: a, operations: write"), "acls[0].operations: a group has no operation write"},
		{acl("resource: cluster, operations: alter, pattern: match"), `acls[0].pattern: "match" is not literal or prefixed`},
		{acl("resource: cluster, operations: alter, host: localhost"), "acls[0].host: must be"},
	} {
		if got := refusalOf(t, c.text, nil); !strings.Contains(got, c.want) || !strings.HasPrefix(got, "seed.yaml") {
			t.Errorf("%.100q:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestANodeOfALargerClusterRefusesRecords(t *testing.T) {
	got := refusalOf(t, withRecord("value: v"), map[string]string{
		"process.roles": "broker", "node.id": "4", "controller.quorum.voters": "1@127.0.0.1:1", "controller.listener.names": "CONTROLLER",
	})
	if want := "seed.yaml line 2, topics[0]: records can be seeded only when all brokers run in one process"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestATopicOfTheSettingsMayNotBeSeededToo(t *testing.T) {
	got := refusalOf(t, "topics:\n- name: a\n- name: t", map[string]string{"create.topics": "t:3"})
	if want := `seed.yaml line 3, topics[1]: topic "t" is also named by --topic`; !strings.HasPrefix(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestOnlyTheLoginThatTheControllersUseIsLent(t *testing.T) {
	for password, lent := range map[string]int{"now": 1, "former": 0} {
		node, _, err := config.NewNode(map[string]string{
			"process.roles": "broker,controller", "node.id": "1", "controller.quorum.voters": "1@127.0.0.1:1,2@127.0.0.1:2",
			"listeners": "PLAINTEXT://127.0.0.1:0,CONTROLLER://127.0.0.1:1", "controller.listener.names": "CONTROLLER",
			"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
			"sasl.enabled.mechanisms":        "SCRAM-SHA-256", "sasl.mechanism.controller.protocol": "SCRAM-SHA-256",
			"listener.name.controller.scram-sha-256.sasl.jaas.config": `org.apache.kafka.common.security.scram.ScramLoginModule required username="node" password="now";`,
		})
		if err != nil {
			t.Fatal(err)
		}
		mustParse(t, "users: [{name: other, password: now}, {name: node, password: "+password+"}]").LendLogins([]*config.Node{node})
		if len(node.InitialUsers) != lent {
			t.Errorf("a seed with the password %q lends %v", password, node.InitialUsers)
		}
	}
}

func TestTheSeedInTheManualIsAccepted(t *testing.T) {
	page, err := os.ReadFile("../../../docs/testing.md")
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(page), "```yaml")
	text, _, _ = strings.Cut(text, "```")
	node, _, err := config.NewNode(map[string]string{"dev.mode": "true"})
	if err != nil {
		t.Fatal(err)
	}
	s := mustParse(t, text)
	if err := s.Check([]*config.Node{node}); err != nil || len(s.topics) != 1 {
		t.Errorf("%d topics, and the error %v", len(s.topics), err)
	}
}

func TestNoRefusalShowsAPassword(t *testing.T) {
	for _, user := range []string{
		"name: a\n    password: *hunter2", "name: a\n    password: !hunter2", "name: a\n    password: &hunter2", "name: a\n    password: #hunter2",
		"name: a\n    password: @hunter2", "name: a\n    password: \"hunter2", "name: a\n    password: [hunter2]", "name: a\n    password:hunter2",
		"name: a\n      password:hunter2", "name: a\n    password: hunter2: x", "{name: a, password: x,hunter2}", "{name: a, password:hunter2}",
		"{name: a, password: x,hunter2,hunter2}", "a: hunter2", "hunter2", "name: a\n    password: " + strings.Repeat("hunter2", 200),
	} {
		if got := refusalOf(t, "users:\n  - "+user+"\n", nil); strings.Contains(got, "hunter2") || !strings.Contains(got, " line ") {
			t.Errorf("%.60q: %s", user, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(withRecord("value: {a: &x {b: !!binary AA==}, d: {<<: [*x, *x]}}")))
	node, _, err := config.NewNode(nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := Parse("seed.yaml", text)
		if err == nil {
			err = s.Check([]*config.Node{node})
		}
		if err != nil && !strings.HasPrefix(err.Error(), "seed.yaml line ") {
			t.Errorf("no line in: %v", err)
		}
	})
}
