package config

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// TopicSpec is a topic that a node creates by itself.
type TopicSpec struct {
	Name       string
	Partitions int32 // -1 is the default
	Replicas   int16 // -1 is the default
	Configs    map[string]string
}

// AutoCreated returns the topic that this broker creates when a client asks for a
// missing one. As in Kafka, the broker's own counts beat the controller's.
func (n *Node) AutoCreated(name string) TopicSpec {
	return TopicSpec{
		Name:       name,
		Partitions: int32(cmp.Or(n.layers().ifGiven("num.partitions"), -1)),
		Replicas:   int16(cmp.Or(n.layers().ifGiven("default.replication.factor"), -1)),
	}
}

// ParseTopicSpec reads NAME[:PARTITIONS[:REPLICAS[:CLEANUP.POLICY]]]. An empty
// part keeps its default.
func ParseTopicSpec(spec string) (TopicSpec, error) {
	topic, err := parseTopicParts(strings.Split(spec, ":"))
	if err != nil {
		return TopicSpec{}, fmt.Errorf("topic %q: %w", spec, err)
	}
	return topic, nil
}

func parseTopicParts(given []string) (TopicSpec, error) {
	var parts [4]string
	if len(given) > len(parts) {
		return TopicSpec{}, errors.New("must be NAME[:PARTITIONS[:REPLICAS[:POLICY]]]")
	}
	for i, part := range given {
		parts[i] = strings.TrimSpace(part)
	}
	name := parts[0]
	if name == "" || name == "." || name == ".." || len(name) > 249 || strings.ContainsFunc(name, notInName) {
		return TopicSpec{}, errors.New(`a name is 1 to 249 letters, digits, ".", "_" or "-", and not "." or ".."`)
	}
	partitions, err := parseCount("partitions", parts[1], 32)
	if err != nil {
		return TopicSpec{}, err
	}
	replicas, err := parseCount("replicas", parts[2], 16)
	if err != nil {
		return TopicSpec{}, err
	}
	topic := TopicSpec{Name: name, Partitions: int32(partitions), Replicas: int16(replicas)}
	if parts[3] != "" {
		topic.Configs = map[string]string{"cleanup.policy": parts[3]}
	}
	return topic, Validate(ScopeTopic, topic.Configs)
}

func parseCount(what, digits string, bits int) (int64, error) {
	if digits == "" {
		return -1, nil
	}
	n, err := strconv.ParseInt(digits, 10, bits)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s must be from 1 to %d", what, int64(1)<<(bits-1)-1)
	}
	return n, nil
}

func parseTopicSpecs(specs string) ([]TopicSpec, error) {
	var items []string
	for item := range strings.FieldsFuncSeq(specs, func(r rune) bool { return r == ',' || r == '\n' }) {
		switch item = strings.TrimSpace(item); {
		case item == "":
		case (item == "compact" || item == "delete") && len(items) > 0 && strings.Count(items[len(items)-1], ":") == 3:
			items[len(items)-1] += "," + item // The second half of a policy.
		default:
			items = append(items, item)
		}
	}
	var topics []TopicSpec
	for _, item := range items {
		topic, err := ParseTopicSpec(item)
		if err != nil {
			return nil, err
		}
		topics = append(topics, topic)
	}
	return topics, nil
}
