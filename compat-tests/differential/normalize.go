package differential

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Generated records carry times from before the run, so any later time was read from a clock.
const (
	recordTime = 1_750_000_000_000
	clockTime  = recordTime + 1_000_000_000
)

// otherSequence matches a name that is not canonical, so belongs to another play.
var otherSequence = regexp.MustCompile(`^(User:)?seq\d{5}`)

var ownAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// orderedLists are those whose order means something. All others are sorted.
var orderedLists = []string{
	"Replicas", "ISR", "ConfigSynonyms", "AcquiredRecords", "ErrorRecords", "StateBatches",
	"CreateACLsResponse.Results", "DeleteACLsResponse.Results", "DescribeTopicPartitionsResponse.Topics",
	"DescribeTopicPartitionsResponseTopic.Partitions", "LeaveGroupResponse.Members",
}

// keyFields tell the entries of a list apart.
var keyFields = []string{
	"Topic", "TopicID", "Partition", "Group", "GroupID", "TransactionalID", "ProducerID", "MemberID", "InstanceID",
	"ResourceType", "ResourceName", "Name", "Key", "User", "Feature", "ApiKey", "Entity", "TokenID",
}

// normalize levels what two right answers need not share: other sequences' entries, free text,
// clocks, measures of the machine, and order.
func normalize(resp kmsg.Response) {
	var lists []field
	walk(resp, func(f field) {
		switch {
		case isList(f.Value):
			mergeTopics(f.Value)
			lists = append(lists, f)
		case strings.HasSuffix(f.name, "ErrorMessage"):
			f.SetZero()
		case f.name == "MemberAssignment":
			f.SetBytes(sortAssignment(f.Bytes()))
		case f.name == "Value" && f.Kind() == reflect.String:
			f.SetString(ownAddress.ReplaceAllString(f.String(), "address"))
		case f.name == "Documentation" && f.Kind() == reflect.String:
			f.SetString("")
		case f.Kind() == reflect.Int64 && (strings.HasSuffix(f.name, "Timestamp") || f.name == "LogAppendTime"):
			f.SetInt(levelClock(f.Int()))
		case isBytes(f.Value) && holdsBatches(f.name):
			editBatches(f.Bytes(), firstTimestampAt, levelClock)
			editBatches(f.Bytes(), maxTimestampAt, levelClock)
		}
	})
	levelMeasures(resp)
	for _, f := range slices.Backward(lists) {
		if !slices.Contains(orderedLists, f.name) && !slices.Contains(orderedLists, f.parent.Type().Name()+"."+f.name) {
			sortList(f.Value)
		}
	}
}

// sortAssignment orders the topics of a consumer's assignment, which a broker may have encoded.
func sortAssignment(data []byte) []byte {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(data) != nil || len(a.AppendTo(nil)) != len(data) {
		return data
	}
	slices.SortFunc(a.Topics, func(x, y kmsg.ConsumerMemberAssignmentTopic) int { return cmp.Compare(x.Topic, y.Topic) })
	return a.AppendTo(nil)
}

// levelClock keeps the distance from now in whole hours, for times such as a token's expiry.
func levelClock(millis int64) int64 {
	if millis < clockTime {
		return millis
	}
	return clockTime + int64(time.Until(time.UnixMilli(millis)).Round(time.Hour).Hours())
}

// levelMeasures keeps only the sign of numbers that measure the disk or the metadata log.
func levelMeasures(resp kmsg.Response) {
	var names []string
	switch resp := resp.(type) {
	case *kmsg.ApiVersionsResponse:
		names = []string{"FinalizedFeaturesEpoch"}
	case *kmsg.DescribeConfigsResponse:
		for _, r := range resp.Resources {
			for i := range r.Configs {
				if r.ResourceType == kmsg.ConfigResourceTypeBroker {
					r.Configs[i].Documentation = nil // Kafka has no text for some of these.
				}
			}
		}
	case *kmsg.DescribeLogDirsResponse:
		names = []string{"TotalBytes", "UsableBytes", "Size"}
	case *kmsg.DescribeQuorumResponse:
		names = []string{"LeaderEpoch", "HighWatermark", "LogEndOffset"}
	case *kmsg.ListOffsetsResponse:
		for _, t := range resp.Topics {
			for i, p := range t.Partitions {
				if p.Timestamp == clockTime {
					t.Partitions[i].Offset = min(p.Offset, 0) // Which batches share a millisecond is chance.
				}
			}
		}
	}
	walk(resp, func(f field) {
		if slices.Contains(names, f.name) {
			f.SetInt(min(f.Int(), 1))
		}
	})
}

// dropOthers removes the entries that name something of another sequence.
func dropOthers(resp kmsg.Response, ownPrefix string) {
	walk(resp, func(f field) {
		if isList(f.Value) && f.Type().Elem().Kind() == reflect.Struct {
			keep(f.Value, func(entry reflect.Value) bool { return !isOthers(entry, ownPrefix) })
		}
	})
}

func isOthers(entry reflect.Value, ownPrefix string) bool {
	for i := range entry.NumField() {
		switch f := reflect.Indirect(entry.Field(i)); {
		case f.Kind() == reflect.String && entry.Type().Field(i).Name != "ErrorMessage":
			if otherSequence.MatchString(f.String()) && !strings.Contains(f.String(), ownPrefix) {
				return true
			}
		case entry.Type().Field(i).Name == "Entity":
			return slices.ContainsFunc(entries(f), func(e reflect.Value) bool { return isOthers(e, ownPrefix) })
		}
	}
	return false
}

func entries(list reflect.Value) []reflect.Value {
	all := make([]reflect.Value, list.Len())
	for i := range all {
		all[i] = list.Index(i)
	}
	return all
}

func keep(list reflect.Value, wanted func(reflect.Value) bool) {
	kept := 0
	for _, entry := range entries(list) {
		if wanted(entry) {
			list.Index(kept).Set(entry)
			kept++
		}
	}
	list.SetLen(kept)
}

// mergeTopics puts each topic's partitions under one entry, where an entry is no more than a
// heading for them: where the headings fall follows from the order.
func mergeTopics(list reflect.Value) {
	t := list.Type().Elem()
	if t.Kind() != reflect.Struct {
		return
	}
	for f := range t.Fields() {
		if !slices.Contains([]string{"Topic", "TopicID", "Partitions", "UnknownTags"}, f.Name) {
			return
		}
	}
	first := map[string]reflect.Value{}
	for _, entry := range entries(list) {
		partitions := entry.FieldByName("Partitions")
		if into, seen := first[key(entry)]; seen {
			into.Set(reflect.AppendSlice(into, partitions))
			partitions.SetZero()
		} else {
			first[key(entry)] = partitions
		}
	}
	keep(list, func(entry reflect.Value) bool { return entry.FieldByName("Partitions").Len() > 0 })
}

func key(entry reflect.Value) string {
	if entry.Kind() != reflect.Struct {
		return render(entry)
	}
	var parts []string
	for _, name := range keyFields {
		if f := entry.FieldByName(name); f.IsValid() {
			parts = append(parts, render(f))
		}
	}
	return strings.Join(parts, " ")
}

func sortList(list reflect.Value) {
	if list.Len() < 2 {
		return
	}
	type keyed struct {
		key   string
		entry reflect.Value
	}
	var all []keyed
	for _, entry := range entries(list) {
		all = append(all, keyed{key(entry), entry})
	}
	slices.SortFunc(all, func(a, b keyed) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Compare(render(a.entry), render(b.entry))
	})
	sorted := reflect.MakeSlice(list.Type(), 0, len(all))
	for _, k := range all {
		sorted = reflect.Append(sorted, k.entry)
	}
	list.Set(sorted)
}
