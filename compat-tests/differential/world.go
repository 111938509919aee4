package differential

import (
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// longTimeout, in milliseconds, outlasts any sequence.
const longTimeout = 120_000

// A sequence draws on few names, so that its requests meet.
var (
	topicNames       = []string{mark + "a", mark + "b", mark + "c"}
	groupNames       = []string{mark + "g", mark + "h"}
	transactionalIDs = []string{mark + "x", mark + "y"}
)

// world is what a sequence has learnt from Kafka's answers, and the source of its next request.
type world struct {
	*rand.Rand
	// alone says that no other sequence runs meanwhile, so this one may change what all share.
	alone    bool
	theme    theme
	versions map[kmsg.Key][]int16
	due      map[int]apiVersion // by step
	// strict turns chance off, for a request that sets the scene.
	strict bool

	topics    []kmsg.MetadataResponseTopic
	ends      map[partition]int64
	session   fetchSession
	producers []*producer
	classics  []*classicMember
	consumers []*member
	sharers   []*member
	tokens    [][]byte
}

// partition names one both ways.
type partition struct {
	topic string
	id    [16]byte
	index int32
}

func newWorld(seed uint64, served []apiVersion) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), theme: themes[seed%uint64(len(themes))],
		versions: map[kmsg.Key][]int16{}, due: map[int]apiVersion{}, ends: map[partition]int64{},
	}
	w.alone = w.theme.shared && seed/uint64(len(themes))%4 == 0 // rarely, since it holds the others up
	for _, api := range served {
		w.versions[api.key] = append(w.versions[api.key], api.version)
	}
	// Consecutive seeds deal out every served version in turn, so that a short run reaches all.
	const dealt = 8
	for i := range uint64(dealt) {
		w.due[2+3*int(i)] = served[(seed*dealt+i)%uint64(len(served))]
	}
	return w
}

// next returns the request for a step.
func (w *world) next(index int) kmsg.Request {
	if index < len(w.theme.opening) {
		w.strict = true
		defer func() { w.strict = false }()
		key := w.theme.opening[index]
		return w.generate(apiVersion{key, slices.Max(w.versions[key])})
	}
	api, isDue := w.due[index-len(w.theme.opening)]
	for !isDue {
		key := pick(w, w.theme.keys...)
		if versions := w.versions[key]; len(versions) > 0 {
			api, isDue = apiVersion{key, max(pick(w, versions...), pick(w, versions...))}, true
		}
	}
	for {
		req := w.generate(api)
		if w.chance(25) {
			req = w.mutate(req)
		}
		if w.permits(req) {
			return req
		}
	}
}

func (w *world) generate(api apiVersion) kmsg.Request {
	req := api.key.Request()
	req.SetVersion(api.version)
	generators[api.key](w, req)
	return clone(req)
}

// observe learns from one of Kafka's answers, which is nil if there was none.
func (w *world) observe(req kmsg.Request, resp kmsg.Response) {
	w.observeData(req, resp)
	w.observeTransactions(req, resp)
	w.observeClassic(req, resp)
	w.observeMembers(req, resp)
	if token, ok := resp.(*kmsg.CreateDelegationTokenResponse); ok && token.ErrorCode == 0 {
		w.tokens = append(w.tokens, token.HMAC)
	}
}

// chance is true so many times in a hundred.
func (w *world) chance(percent int) bool { return !w.strict && w.IntN(100) < percent }

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// mostly returns the usual value, and sometimes one of the others.
func mostly[T any](w *world, usual T, others ...T) T {
	if w.chance(12) {
		return pick(w, others...)
	}
	return usual
}

// some returns up to most of the choices, at least one, without repeats.
func some[T any](w *world, most int, choices ...T) []T {
	chosen := slices.Clone(choices)
	w.Shuffle(len(chosen), reflect.Swapper(chosen))
	return chosen[:1+w.IntN(min(most, len(chosen)))]
}

// add appends an entry with its defaults to a list of a request.
func add[T any, P interface {
	*T
	Default()
}](list *[]T) P {
	*list = append(*list, *new(T))
	entry := P(&(*list)[len(*list)-1])
	entry.Default()
	return entry
}

func (w *world) group() string { return mostly(w, groupNames[0], groupNames[1]) }

// topic is mostly one that exists.
func (w *world) topic() (name string, id [16]byte, partitions int32) {
	if len(w.topics) == 0 || w.chance(5) {
		return pick(w, mark+"none", mark+"none", mark+"bad name"), [16]byte{'?'}, 1
	}
	t := w.topics[min(w.IntN(len(w.topics)), w.IntN(len(w.topics)))]
	return *t.Topic, t.TopicID, int32(len(t.Partitions))
}

func (w *world) topicName() string {
	name, _, _ := w.topic()
	return name
}

// partitions returns a few partitions of one or two topics, by topic; all, to set the scene.
func (w *world) partitions() [][]partition {
	var all [][]partition
	if w.strict {
		for _, t := range w.topics {
			var list []partition
			for _, p := range t.Partitions {
				list = append(list, partition{*t.Topic, t.TopicID, p.Partition})
			}
			all = append(all, list)
		}
		return all
	}
	for range pick(w, 1, 1, 2) {
		name, id, count := w.topic()
		if len(all) > 0 && all[0][0].topic == name {
			break
		}
		var list []partition
		for i := range count + mostly(w, int32(0), 0, 1) {
			if len(list) == 0 && i == count-1 || w.IntN(3) > 0 {
				list = append(list, partition{name, id, i})
			}
		}
		if len(list) > 0 {
			all = append(all, list)
		}
	}
	return all
}

// fillTopics fills a request's list of topics, each with a list of partitions or of their numbers.
// It calls each, if that is not nil, for every partition's entry.
func fillTopics[P, T any](chosen [][]partition, topics *[]T, each func(*P, partition)) {
	for _, list := range chosen {
		*topics = append(*topics, *new(T))
		topic := reflect.ValueOf(&(*topics)[len(*topics)-1]).Elem()
		if f := topic.FieldByName("Topic"); f.IsValid() {
			f.SetString(list[0].topic)
		}
		if f := topic.FieldByName("TopicID"); f.IsValid() {
			f.Set(reflect.ValueOf(list[0].id))
		}
		partitions := topic.FieldByName("Partitions").Addr().Interface().(*[]P)
		for _, p := range list {
			var entry P
			if d, ok := any(&entry).(interface{ Default() }); ok {
				d.Default()
				reflect.ValueOf(&entry).Elem().FieldByName("Partition").SetInt(int64(p.index))
			} else {
				reflect.ValueOf(&entry).Elem().SetInt(int64(p.index))
			}
			if each != nil {
				each(&entry, p)
			}
			*partitions = append(*partitions, entry)
		}
	}
}

// fillNumbers is fillTopics for topics that list partition numbers.
func fillNumbers[T any](w *world, topics *[]T) { fillTopics[int32](w.partitions(), topics, nil) }

// find returns a partition that an answer gives by name or by id.
func (w *world) find(name string, id [16]byte, index int32) partition {
	for _, t := range w.topics {
		if *t.Topic == name || t.TopicID == id {
			return partition{*t.Topic, t.TopicID, index}
		}
	}
	return partition{name, id, index}
}

// offset is mostly within a partition's log.
func (w *world) offset(p partition) int64 {
	return mostly(w, w.Int64N(w.ends[p]+1), 0, w.ends[p], w.ends[p]+1, -1)
}
