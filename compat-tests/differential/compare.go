package differential

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// absent stands for an entry that only the other answer has.
const absent = "nothing"

// exchange is a request with what each broker made of it, all canonical.
type exchange struct {
	step
	kafka, klamm outcome
	previous     *exchange
	topics       []kmsg.MetadataResponseTopic // as they were before it
	givesOthers  bool                         // After it, the brokers' groups do not hand out the same partitions.
}

// difference is one place in which two outcomes differ.
type difference struct {
	*exchange
	path       string // such as Topics.Partitions.ErrorCode; empty if the fates differ
	where      string // the keys of the entries on that path
	want, have string // Kafka's value and Klamm's
	// holder is Klamm's struct that has the field, and entry is Kafka's entry if Klamm lacks it.
	holder, entry reflect.Value
}

// kind is shared by differences that are likely to have one cause.
func (d difference) kind() string {
	kind := strings.TrimSpace(kmsg.NameForKey(d.req.Key()) + " " + d.path)
	switch {
	case d.path == "" || strings.HasSuffix(d.path, "ErrorCode"):
		return fmt.Sprintf("%s: %s from Kafka, %s from Klamm", kind, d.want, d.have)
	case d.want == absent:
		return kind + ": an entry only from Klamm"
	case d.have == absent:
		return kind + ": an entry only from Kafka"
	}
	return kind
}

func (d difference) String() string {
	return fmt.Sprintf("%s%s is %.300s from Kafka, %.300s from Klamm", d.path, d.where, d.want, d.have)
}

func (x *exchange) differences() []difference {
	at := difference{exchange: x}
	if x.kafka.fate != answered || x.klamm.fate != answered {
		return at.of(string(x.kafka.fate), string(x.klamm.fate))
	}
	return at.between(reflect.ValueOf(x.kafka.resp), reflect.ValueOf(x.klamm.resp))
}

func (d difference) of(want, have string) []difference {
	if d.want, d.have = want, have; want == have {
		return nil
	}
	return []difference{d}
}

func (d difference) between(want, have reflect.Value) []difference {
	switch {
	case want.Kind() == reflect.Pointer && !want.IsNil() && !have.IsNil():
		return d.between(want.Elem(), have.Elem())
	case want.Type() == reflect.TypeFor[kmsg.Tags]():
		return d.of(fmt.Sprint(want), fmt.Sprint(have))
	case want.Kind() == reflect.Struct:
		return d.betweenStructs(want, have)
	case isList(want) && want.Len()+have.Len() > 0 && want.Type().Elem().Kind() == reflect.Struct:
		return d.betweenLists(want, have)
	case reflect.DeepEqual(want.Interface(), have.Interface()):
		return nil
	case isList(want) && want.Len()+have.Len() == 0 && !nullMatters(d.path):
		return nil
	case isBytes(want) && !bytes.Equal(want.Bytes(), have.Bytes()):
		return d.of(fmt.Sprintf("%q", want), fmt.Sprintf("%q", have))
	}
	d.want, d.have = render(want), render(have)
	return []difference{d}
}

// nullMatters names the lists of an answer that can be null. Any other is nil or not by chance.
func nullMatters(path string) bool {
	return slices.ContainsFunc([]string{"AbortedTransactions", "EligibleLeaderReplicas", "LastKnownELR"},
		func(name string) bool { return strings.HasSuffix(path, name) })
}

// betweenStructs reports only the error code if that differs, as the rest follows from it.
func (d difference) betweenStructs(want, have reflect.Value) []difference {
	var found []difference
	for i := range want.NumField() {
		name, inner := want.Type().Field(i).Name, d
		inner.holder = have
		inner.path = strings.TrimPrefix(d.path+"."+name, ".")
		here := inner.between(readable(name, want.Field(i)), readable(name, have.Field(i)))
		if name == "ErrorCode" && len(here) > 0 {
			return here
		}
		found = append(found, here...)
	}
	return found
}

// betweenLists pairs entries by key, or by place where the keys line up.
func (d difference) betweenLists(want, have reflect.Value) []difference {
	var found []difference
	rest := entries(have)
	keys := make([]string, len(rest))
	for i, entry := range rest {
		keys[i] = key(entry)
	}
	skipped := false
	for _, entry := range entries(want) {
		inner, k := d, key(entry)
		inner.where += " [" + k + "]"
		i := slices.Index(keys, k)
		if i < 0 {
			inner.entry = entry
			found = append(found, inner.of(render(entry), absent)...)
			continue
		}
		skipped = skipped || i > 0
		found = append(found, inner.between(entry, rest[i])...)
		rest, keys = slices.Delete(rest, i, i+1), slices.Delete(keys, i, i+1)
	}
	for i, entry := range rest {
		inner := d
		inner.where += " [" + keys[i] + "]"
		found = append(found, inner.of(absent, render(entry))...)
	}
	if skipped && len(found) == 0 {
		return d.of("in one order", "in another")
	}
	return found
}
