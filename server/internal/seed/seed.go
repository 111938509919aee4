// Package seed reads a seed file, which declares topics, configs, records, users
// and ACLs in YAML, and applies it to the brokers of this process.
package seed

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

const (
	maxFileBytes = 8 << 20
	// maxPartitions leaves room for a topic's settings in the request that creates it.
	maxPartitions = 9_900
	maxReplicas   = 1<<15 - 1
)

// Seed is a file's content.
type Seed struct {
	topics []*topic
	groups []group
	users  []user
	acls   []metadata.ACL
}

type topic struct {
	at         place
	spec       config.TopicSpec
	replicasAt place
	listed     []record
	// records holds those of each partition, in order, once Check has dealt them.
	records [][]record
}

type group struct {
	at      place
	name    string
	configs map[string]string
}

// Read parses the file at path.
func Read(path string) (*Seed, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("seed file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("seed file: %w", err)
	}
	return Parse(path, text)
}

// Parse returns the seed, or its first fault with the line and field. name is for that message.
func Parse(name string, text []byte) (*Seed, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: a seed may have at most %d MiB", name, maxFileBytes>>20)
	}
	root, err := parseYAML(name, text)
	if err != nil {
		return nil, err
	}
	s := new(Seed)
	if root.isNull() {
		return s, nil
	}
	top := root.fields("topics", "groups", "users", "acls")
	s.readTopics(top.get("topics"))
	s.readGroups(top.get("groups"))
	s.readUsers(top.get("users"))
	s.readACLs(top.get("acls"))
	if root.doc.err != nil {
		return nil, root.doc.err
	}
	return s, nil
}

func (s *Seed) readTopics(list *item) {
	// Kafka takes names that differ only in '.' and '_' for one.
	lookalikes := make(map[string]*topic)
	for entry := range list.entries() {
		t := readTopic(entry)
		folded := strings.ReplaceAll(t.spec.Name, ".", "_")
		if earlier := lookalikes[folded]; earlier != nil {
			entry.fail("topic %q clashes with topic %q of line %d", t.spec.Name, earlier.spec.Name, earlier.at.line)
		}
		lookalikes[folded], s.topics = t, append(s.topics, t)
	}
}

func readTopic(entry *item) *topic {
	f := entry.fields("name", "partitions", "replicas", "configs", "records")
	name := f.need("name")
	t := &topic{at: entry.place(), spec: config.TopicSpec{Name: name.text(), Partitions: -1, Replicas: -1}}
	if err := metadata.CheckTopicName(t.spec.Name); err != nil {
		name.fail("%w", err)
	}
	if metadata.IsInternalTopic(t.spec.Name) || t.spec.Name == "__cluster_metadata" {
		name.fail("the brokers keep %s for themselves", t.spec.Name)
	}
	if partitions := f.get("partitions"); partitions.given() {
		t.spec.Partitions = int32(partitions.number(1, maxPartitions))
	}
	if replicas := f.get("replicas"); replicas.given() {
		t.spec.Replicas, t.replicasAt = int16(replicas.number(1, maxReplicas)), replicas.place()
	}
	t.spec.Configs = readConfigs(f.get("configs"), func(name, value string) error {
		return config.Validate(config.ScopeTopic, map[string]string{name: value})
	})
	if err := config.Validate(config.ScopeTopic, t.spec.Configs); err != nil {
		f.get("configs").fail("%w", err)
	}
	t.readRecords(f.get("records"))
	return t
}

func (s *Seed) readGroups(list *item) {
	lines := make(map[string]int)
	for entry := range list.entries() {
		f := entry.fields("name", "configs")
		g := group{at: f.need("configs").place(), name: f.need("name").name()}
		if line, repeated := lines[g.name]; repeated {
			entry.fail("group %q is on line %d already", g.name, line)
		}
		g.configs = readConfigs(f.get("configs"), func(string, string) error { return nil }) // the node's settings bound them
		lines[g.name], s.groups = entry.node.Line, append(s.groups, g)
	}
}

func readConfigs(mapping *item, check func(name, value string) error) map[string]string {
	if mapping.isNull() {
		return nil
	}
	configs := make(map[string]string)
	for _, setting := range mapping.pairs() {
		var parts []string
		for part := range setting.oneOrMore() {
			parts = append(parts, part.text())
		}
		configs[setting.key] = strings.Join(parts, ",")
		if err := check(setting.key, configs[setting.key]); err != nil {
			setting.fail("%w", err)
		}
	}
	return configs
}
