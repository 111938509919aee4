package api

import (
	"cmp"
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/server/internal/tally"
	"github.com/klamm-broker/klamm/wire"
)

// failure is an error code in an answer, with what it is about. The names come
// from the client, and may be long or not UTF-8.
type failure struct {
	code                          int16
	topic, group, transactionalID string
	topicID                       [16]byte
}

// failureNotes is told the error codes of one answer, or of a Produce with acks=0.
// It may be on any goroutine, and must not block.
type failureNotes struct {
	broker *Broker
	client *session.Client
	header wire.RequestHeader
	last   failure
}

// add counts each code. To the client, a topic whose partitions fail alike has failed once.
func (n *failureNotes) add(f failure) {
	n.broker.Tally.Failed(tally.Error{Key: n.header.Key, Code: f.code})
	if f != n.last {
		resource, name := f.subject()
		n.broker.Trouble.Failed(n.client, n.header, f.code, resource, name)
	}
	n.last = f
}

// noteFailures finds the error codes of any answer. It allocates nothing if there are none.
func (b *Broker) noteFailures(client *session.Client, h wire.RequestHeader, req kmsg.Request, resp kmsg.Response) {
	if h.Key > kmsg.MaxKey {
		return
	}
	answer := reflect.Indirect(reflect.ValueOf(resp))
	places := b.errorPlaces.of(answer.Type())
	if !places.holdError(answer) {
		return
	}
	notes := failureNotes{broker: b, client: client, header: h}
	about := failure{}.within(reflect.Indirect(reflect.ValueOf(req)))
	places.report(answer, about, func(f failure) {
		if f.topic == "" {
			if topic := b.Control.Image().TopicByID(f.topicID); topic != nil {
				f.topic = topic.Name
			}
		}
		notes.add(f)
	})
}

// errorPlaces says where a type of struct holds error codes, by field index.
type errorPlaces struct {
	codes []int
	lists []errorList
}

type errorList struct {
	field int
	each  *errorPlaces
}

type errorPlaceCache struct{ byType sync.Map }

func (c *errorPlaceCache) of(t reflect.Type) *errorPlaces {
	places, ok := c.byType.Load(t)
	if !ok {
		places, _ = c.byType.LoadOrStore(t, findErrorPlaces(t))
	}
	return places.(*errorPlaces)
}

func findErrorPlaces(t reflect.Type) *errorPlaces {
	places := new(errorPlaces)
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case f.Name == "ErrorCode" || f.Name == "AcknowledgeErrorCode":
			places.codes = append(places.codes, i)
		case f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct:
			if each := findErrorPlaces(f.Type.Elem()); each.codes != nil || each.lists != nil {
				places.lists = append(places.lists, errorList{i, each})
			}
		}
	}
	return places
}

func (p *errorPlaces) holdError(v reflect.Value) bool {
	for _, i := range p.codes {
		if v.Field(i).Int() != 0 {
			return true
		}
	}
	for _, list := range p.lists {
		entries := v.Field(list.field)
		for i := range entries.Len() {
			if list.each.holdError(entries.Index(i)) {
				return true
			}
		}
	}
	return false
}

func (p *errorPlaces) report(v reflect.Value, about failure, tell func(failure)) {
	about = about.within(v)
	for _, i := range p.codes {
		if about.code = int16(v.Field(i).Int()); about.code != 0 {
			tell(about)
		}
	}
	for _, list := range p.lists {
		entries := v.Field(list.field)
		for i := range entries.Len() {
			if entry := entries.Index(i); list.each.holdError(entry) {
				list.each.report(entry, about, tell)
			}
		}
	}
}

// within adds the names that a request, an answer or an entry holds. kmsg calls
// them the same everywhere.
func (f failure) within(v reflect.Value) failure {
	text := func(name string) string {
		if field := reflect.Indirect(v.FieldByName(name)); field.Kind() == reflect.String {
			return field.String()
		}
		return ""
	}
	f.topic = cmp.Or(text("Topic"), f.topic)
	f.group = cmp.Or(text("Group"), text("GroupID"), f.group)
	f.transactionalID = cmp.Or(text("TransactionalID"), text("TransactionID"), f.transactionalID)
	if id := v.FieldByName("TopicID"); id.Kind() == reflect.Array {
		f.topicID = id.Interface().([16]byte)
	}
	return f
}
