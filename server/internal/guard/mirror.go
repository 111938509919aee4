package guard

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

// Kafka's answers repeat the shape of their requests, and kmsg gives a field the same
// name in all of them. This file relies on that, so that one function can refuse any
// request or any entry of one. A field that is missing panics, which serves nothing.

var (
	// nameFields hold a resource's name, in a request, an answer or an entry of either.
	nameFields = map[kmsg.ACLResourceType][]string{
		Topic:           {"Topic"},
		Group:           {"Group", "GroupID"},
		TransactionalID: {"TransactionalID"},
	}
	// listFields hold the entries for resources of a type.
	listFields = map[kmsg.ACLResourceType][]string{
		Topic:           {"Topics"},
		Group:           {"Groups", "GroupIDs"},
		TransactionalID: {"TransactionalIDs", "TransactionStates"},
	}
	// echoedFields say which entry of the request is answered.
	echoedFields = []string{"Topic", "TopicID", "Partition", "Group", "GroupID", "TransactionalID", "ProducerID", "ResourceType", "ResourceName"}
	// unknownFields are -1 in a refusal.
	unknownFields = []string{"Offset", "Timestamp", "LeaderEpoch", "EndOffset", "LowWatermark", "StartOffset", "Lag", "NodeID", "Port", "ProducerEpoch"}
)

// field returns the first of those fields that a struct has, or the zero Value.
func field(v reflect.Value, names ...string) reflect.Value {
	if v.Kind() == reflect.Struct {
		for _, name := range names {
			if f := v.FieldByName(name); f.IsValid() {
				return f
			}
		}
	}
	return reflect.Value{}
}

func fieldsOf(message interface{ Key() int16 }) reflect.Value { return reflect.ValueOf(message).Elem() }

// nameIn returns the name that an entry is or holds. A null name is empty.
func nameIn(entry reflect.Value, resource kmsg.ACLResourceType) string {
	if entry.Kind() == reflect.String {
		return entry.String()
	}
	name := field(entry, nameFields[resource]...)
	if name.Type().Kind() == reflect.Pointer && name.IsNil() {
		return ""
	}
	return reflect.Indirect(name).String()
}

// mirror makes answer the refusal of asked. The error goes to the outermost level
// that has a place for it; the levels above repeat what was asked.
func mirror(answer, asked reflect.Value, err error) {
	if defaulted, ok := answer.Addr().Interface().(interface{ Default() }); ok {
		defaulted.Default()
	}
	for _, name := range unknownFields {
		if f := field(answer, name); f.IsValid() {
			f.SetInt(-1)
		}
	}
	if f := field(answer, "Metadata"); f.IsValid() {
		setText(f, "") // Clients fail on an offset's null metadata.
	}
	if code := field(answer, "ErrorCode"); code.IsValid() {
		code.SetInt(int64(wire.ErrorCode(err)))
		if message := field(answer, "ErrorMessage"); message.IsValid() {
			setText(message, *wire.ErrorMessage(err))
		}
		return
	}
	for _, name := range []string{"Markers", "Topics", "Partitions"} {
		if answers := field(answer, name); answers.IsValid() {
			for _, entry := range field(asked, name).Seq2() {
				answers.Set(reflect.Append(answers, refusedEntry(answers.Type().Elem(), entry, err)))
			}
		}
	}
}

// refusedEntry returns the answer, of that type, to one entry of a request's list.
func refusedEntry(kind reflect.Type, asked reflect.Value, err error) reflect.Value {
	answer := reflect.New(kind).Elem()
	mirror(answer, asked, err)
	switch asked.Kind() {
	case reflect.String:
		setText(field(answer, "Topic", "Group", "GroupID", "TransactionalID", "Key"), asked.String())
	case reflect.Int32:
		field(answer, "Partition").Set(asked)
	default:
		for _, name := range echoedFields {
			if to, from := field(answer, name), field(asked, name); to.IsValid() && from.IsValid() {
				if to.Type() != from.Type() { // Only the answer's name may be null.
					setText(to, from.String())
				} else {
					to.Set(from)
				}
			}
		}
	}
	return answer
}

func setText(f reflect.Value, text string) {
	if f.Kind() == reflect.Pointer {
		f.Set(reflect.ValueOf(&text))
	} else {
		f.SetString(text)
	}
}

// removal is an entry that was taken out of a request's list.
type removal struct {
	index int
	entry reflect.Value
	err   error
}

// removals are in the order of their list.
type removals []removal

// sift takes the entries that check refuses out of a list. The list never becomes
// null, which in some requests means everything.
func sift(list reflect.Value, check func(entry reflect.Value) error) (removed removals) {
	kept := 0
	for i := range list.Len() {
		entry := list.Index(i)
		if err := check(entry); err != nil {
			removed = append(removed, removal{i, reflect.ValueOf(entry.Interface()), err})
			continue
		}
		list.Index(kept).Set(entry)
		kept++
	}
	list.SetLen(kept)
	return removed
}

// restore puts a refusal for each removed entry into the list of answers, where the
// entry was in the request.
func (removed removals) restore(answers reflect.Value) {
	if len(removed) == 0 {
		return
	}
	all, rest := reflect.MakeSlice(answers.Type(), 0, answers.Len()+len(removed)), answers
	for _, r := range removed {
		before := min(max(0, r.index-all.Len()), rest.Len())
		all = reflect.Append(reflect.AppendSlice(all, rest.Slice(0, before)), refusedEntry(answers.Type().Elem(), r.entry, r.err))
		rest = rest.Slice(before, rest.Len())
	}
	answers.Set(reflect.AppendSlice(all, rest))
}

// listOf lets sift and restore change a slice.
func listOf[T any](slice *[]T) reflect.Value { return reflect.ValueOf(slice).Elem() }

// hide drops the entries for resources that the caller may not describe.
func hide[T any](c Caller, entries []T, resource kmsg.ACLResourceType) []T {
	return slices.DeleteFunc(entries, func(entry T) bool {
		return !c.May(Describe, resource, nameIn(reflect.ValueOf(entry), resource))
	})
}
