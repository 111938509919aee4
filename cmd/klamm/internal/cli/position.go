package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/order"
)

// PositionHelp explains a Position in a command's help.
const PositionHelp = `A POSITION is start, end, an offset such as 42, a count back from the end such
as -10, an age such as 90m or 7d, or a time such as 2030-01-31T08:00:00Z.`

// Position is a flag's value that names a place in each partition. The zero value is the end.
type Position struct {
	text  string
	kind  positionKind
	value int64
}

type positionKind int

const (
	fromEnd positionKind = iota
	atStart
	atOffset
	atTime
)

// Type is for package pflag.
func (p *Position) Type() string   { return "POSITION" }
func (p *Position) String() string { return p.text }

// IsStart reports whether the position is each partition's start.
func (p *Position) IsStart() bool { return p.kind == atStart }

// IsEnd reports whether the position is each partition's end.
func (p *Position) IsEnd() bool { return p.kind == fromEnd && p.value == 0 }

// Set reads a position.
func (p *Position) Set(text string) error {
	word := strings.ToLower(strings.TrimSpace(text))
	number, numberErr := strconv.ParseInt(word, 10, 64)
	instant, timeErr := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(word, " ", "T", 1)))
	age, ageErr := parseAge(strings.TrimPrefix(word, "-"))
	switch {
	case word == "start" || word == "earliest" || word == "beginning":
		*p = Position{text, atStart, 0}
	case word == "end" || word == "latest":
		*p = Position{text, fromEnd, 0}
	case numberErr == nil && word[0] == '-':
		*p = Position{text, fromEnd, number}
	case numberErr == nil && word[0] != '+':
		*p = Position{text, atOffset, number}
	case timeErr == nil:
		*p = Position{text, atTime, max(0, instant.UnixMilli())}
	case ageErr == nil && strings.Contains(text, "M"):
		return errors.New("the unit M could mean months, minutes or millions; write days as in 180d, minutes as in 6m, or a number in full")
	case ageErr == nil && age > 0:
		*p = Position{text, atTime, max(0, time.Now().Add(-age).UnixMilli())}
	default:
		return errors.New("expected start, end, an offset, -COUNT, an age such as 90m, or a time with its zone such as 2030-01-31T08:00:00Z")
	}
	return nil
}

func parseAge(text string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		count, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(count) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}

// Span is a partition's range of offsets, and a position in it.
type Span struct{ Start, At, End int64 }

// Locate finds the position in each partition. An offset outside a partition's
// range is left so, for the caller to refuse or to clamp.
func (s *Session) Locate(p Position, topics kadm.TopicDetails) (map[client.Partition]Span, error) {
	var ends, times map[client.Partition]int64
	starts, err := client.Offsets(s.Ctx, s.Client, topics, client.Start)
	if err == nil {
		ends, err = client.Offsets(s.Ctx, s.Client, topics, client.End)
	}
	// A time that no record has reached stands for the end, which must not be newer than that answer.
	if err == nil && p.kind == atTime {
		times, err = client.Offsets(s.Ctx, s.Client, topics, p.value)
	}
	if err != nil {
		return nil, err
	}
	spans := map[client.Partition]Span{}
	for _, name := range Partitions(topics) {
		end, led := ends[name]
		if !led {
			return nil, client.Refusal(kerr.LeaderNotAvailable, name.String()+" has no leader; --partition picks others")
		}
		span := Span{starts[name], end, end}
		switch {
		case p.kind == fromEnd:
			span.At = max(span.Start, end+p.value)
		case p.kind == atStart:
			span.At = span.Start
		case p.kind == atOffset:
			span.At = p.value
		case times[name] >= 0:
			span.At = min(times[name], end)
		}
		spans[name] = span
	}
	return spans, nil
}

// Select describes topics, with only the given partitions of each if there are any.
func (s *Session) Select(names []string, partitions []int32) (kadm.TopicDetails, error) {
	topics, err := client.Topics(s.Ctx, s.Client, names...)
	if err != nil || len(partitions) == 0 {
		return topics, err
	}
	for _, t := range topics.Sorted() {
		for _, number := range partitions {
			if _, ok := t.Partitions[number]; !ok {
				return nil, fmt.Errorf("topic %q has no partition %d; its last is %d", t.Topic, number, len(t.Partitions)-1)
			}
		}
		maps.DeleteFunc(t.Partitions, func(number int32, _ kadm.PartitionDetail) bool { return !slices.Contains(partitions, number) })
	}
	return topics, nil
}

// Partitions lists the partitions of topics in order.
func Partitions(topics kadm.TopicDetails) (names []client.Partition) {
	topics.EachPartition(func(p kadm.PartitionDetail) {
		names = append(names, client.Partition{Topic: p.Topic, Number: p.Partition})
	})
	order.Sort(names, client.Partition.Compare)
	return names
}
