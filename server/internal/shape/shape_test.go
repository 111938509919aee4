package shape

import (
	"iter"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

const noLimit = 1 << 30

// samples yields a request of every API and version, with random values in every field.
func samples(random *rand.Rand) iter.Seq[kmsg.Request] {
	return func(yield func(kmsg.Request) bool) {
		for key := range int16(kmsg.MaxKey + 1) {
			for version := int16(0); kmsg.RequestForKey(key) != nil && version <= kmsg.RequestForKey(key).MaxVersion(); version++ {
				req := kmsg.RequestForKey(key)
				fill(random, reflect.ValueOf(req).Elem())
				if req.SetVersion(version); !yield(req) {
					return
				}
			}
		}
	}
}

func fill(random *rand.Rand, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		if tags, ok := v.Addr().Interface().(*kmsg.Tags); ok {
			tags.Set(99, []byte("tag"))
			return
		}
		for i := range v.NumField() {
			fill(random, v.Field(i))
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(random, v.Elem())
	case reflect.String:
		v.SetString(strings.Repeat("s", random.IntN(9)))
	case reflect.Slice:
		resize(v, 1+random.IntN(3))
		for i := range v.Len() {
			fill(random, v.Index(i))
		}
	default:
		change(v)
	}
}

func rest(req kmsg.Request) []byte {
	if req.IsFlexible() {
		return req.AppendTo([]byte{0})
	}
	return req.AppendTo(nil)
}

func TestEveryRequestIsWalkedToItsLastByte(t *testing.T) {
	var c Counter
	for req := range samples(rand.New(rand.NewPCG(1, 2))) {
		data := rest(req)
		_, whole := c.Count(req.Key(), req.GetVersion(), data, noLimit)
		_, cut := c.Count(req.Key(), req.GetVersion(), data[:max(len(data)-1, 0)], noLimit)
		if !whole || cut && len(data) > 0 {
			t.Errorf("%s v%d: whole is accepted: %v; cut short: %v", kmsg.NameForKey(req.Key()), req.GetVersion(), whole, cut)
		}
	}
}

func TestItemsAreCountedUpToTheLimit(t *testing.T) {
	req := &kmsg.OffsetFetchRequest{Version: 5, Topics: []kmsg.OffsetFetchRequestTopic{{Partitions: make([]int32, 1000)}, {}}}
	for limit, want := range map[int]int{noLimit: 1002, 10: 11} {
		if got, ok := new(Counter).Count(req.Key(), req.Version, rest(req), limit); got != want || !ok {
			t.Errorf("with limit %d: %d items, %v; want %d", limit, got, ok, want)
		}
	}
}

// FuzzCountBoundsDecoding demands that kmsg allocate in proportion to the count.
func FuzzCountBoundsDecoding(f *testing.F) {
	for req := range samples(rand.New(rand.NewPCG(3, 4))) {
		if req.GetVersion() == req.MaxVersion() {
			f.Add(uint8(req.Key()), uint8(req.GetVersion()), rest(req))
		}
	}
	var c Counter
	f.Fuzz(func(t *testing.T, key, version uint8, data []byte) {
		h := wire.RequestHeader{Key: int16(key), Version: int16(version)}
		items, ok := c.Count(h.Key, h.Version, data, noLimit)
		if kmsg.RequestForKey(h.Key) == nil {
			return
		}
		allocated := func() (bytes uint64, err error) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err = wire.DecodeRequest(h, data, kmsg.RequestForKey(h.Key))
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc, err
		}
		first, err := allocated()
		if !ok {
			if err == nil {
				t.Fatal("a request that decodes is called short")
			}
			return
		}
		// Another goroutine may allocate during one try.
		if second, _ := allocated(); min(first, second) > uint64(16<<10+512*items+2*len(data)) {
			t.Fatalf("%d items in %d bytes took %d bytes to decode", items, len(data), second)
		}
	})
}
