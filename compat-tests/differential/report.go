package differential

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const samplesPerKind = 20

// kind gathers the unexplained differences of one kind.
type kind struct {
	count   int
	samples []sample
	shrunk  *sample // nil if no replay showed the difference
}

// seeds are those of the samples.
func (k *kind) seeds() (seeds []uint64) {
	for _, s := range k.samples {
		seeds = append(seeds, s.seed)
	}
	slices.Sort(seeds)
	return slices.Compact(seeds)
}

// report is the result of a run.
type report struct {
	served []apiVersion

	mu                  sync.Mutex
	err                 error
	sequences, requests int
	successes           int
	reached             map[apiVersion]bool
	codes               map[kmsg.Key]map[int16]bool
	explained           map[string]int
	kinds               map[string]*kind
}

func newReport(served []apiVersion) *report {
	return &report{
		served: served, reached: map[apiVersion]bool{}, codes: map[kmsg.Key]map[int16]bool{},
		explained: map[string]int{}, kinds: map[string]*kind{},
	}
}

// wantsMore allows as many requests again to reach every version: by chance, the few sequences
// that are dealt one may all end before it.
func (r *report) wantsMore(requests int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err == nil && (r.requests < requests || r.requests < 2*requests && len(r.unreached()) > 0)
}

func (r *report) add(pl *play, s sample, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.err = errors.Join(r.err, fmt.Errorf("sequence %d, step %d: %w", s.seed, len(s.steps), err))
	}
	r.sequences++
	for _, x := range pl.compared {
		r.requests++
		if succeeded(x.kafka) {
			r.successes++
		}
		key := kmsg.Key(x.req.Key())
		r.reached[apiVersion{key, x.req.GetVersion()}] = true
		if r.codes[key] == nil {
			r.codes[key] = map[int16]bool{}
		}
		for _, code := range errorCodes(x.kafka) {
			r.codes[key][code] = true
		}
	}
	for _, known := range pl.explained {
		r.explained[strings.TrimSpace(known.name+". "+known.reason)]++
	}
	for _, s.found = range pl.unexplained {
		k := r.kinds[s.found.kind()]
		if k == nil {
			k = new(kind)
			r.kinds[s.found.kind()] = k
		}
		if k.count++; len(k.samples) < samplesPerKind {
			k.samples = append(k.samples, s)
		}
	}
}

// unreached names the served versions of which no request was compared.
func (r *report) unreached() []string {
	var names []string
	for _, api := range r.served {
		if !r.reached[api] {
			names = append(names, fmt.Sprintf("%s v%d", api.key.Name(), api.version))
		}
	}
	return names
}

// findings describes each kind of difference that a replay showed again, or else each that none did.
func (r *report) findings(steady bool) []string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(r.kinds)) {
		switch k := r.kinds[name]; {
		case steady && k.shrunk != nil:
			all = append(all, fmt.Sprintf("%s (%d times, in %v), shrunk from %s", name, k.count, k.seeds(), k.shrunk))
		case !steady && k.shrunk == nil:
			s := k.samples[0]
			s.steps = s.steps[max(s.found.number-4, 0):s.found.number]
			all = append(all, fmt.Sprintf("%s (%d times, but not in a replay), at the end of %s", name, k.count, s))
		}
	}
	return all
}

// String tells what was reached.
func (r *report) String() string {
	var b strings.Builder
	all := map[int16]bool{}
	for _, key := range slices.Sorted(maps.Keys(r.codes)) {
		var versions []int16
		for _, api := range r.served {
			if api.key == key && r.reached[api] {
				versions = append(versions, api.version)
			}
		}
		fmt.Fprintf(&b, "%-28s versions %v, codes %v\n", key.Name(), versions, slices.Sorted(maps.Keys(r.codes[key])))
		maps.Copy(all, r.codes[key])
	}
	delete(all, 0)
	for _, code := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(&b, "%d %s, ", code, kerr.TypedErrorForCode(code).Message)
	}
	fmt.Fprintf(&b, "\n%d requests in %d sequences, %d of them without an error; %d of %d API versions; %d error codes\n",
		r.requests, r.sequences, r.successes, len(r.reached), len(r.served), len(all))
	for _, name := range slices.Sorted(maps.Keys(r.explained)) {
		fmt.Fprintf(&b, "deliberate, %d times: %s\n", r.explained[name], name)
	}
	return b.String()
}
