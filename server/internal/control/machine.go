package control

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

const (
	entryFormat = 1
	// maxStoredResponse bounds the answer that an entry carries for a retry.
	maxStoredResponse = 4 << 10
	keptOutcomes      = 256
)

// An entry of the metadata log is a batch of records. If they came from a
// request that must not run twice, it also names that request and holds its
// answer, so that whichever controller gets a retry can answer it truly.
type entry struct {
	request  [16]byte
	response []byte // nil if too large
	records  []metadata.Record
}

func (e entry) encode() []byte {
	data := kbin.AppendUuid([]byte{entryFormat}, e.request)
	return append(kbin.AppendNullableBytes(data, e.response), metadata.EncodeRecords(e.records)...)
}

func decodeEntry(data []byte) (e entry, err error) {
	if len(data) == 0 {
		return entry{}, nil
	}
	if data[0] != entryFormat {
		return entry{}, fmt.Errorf("it has format %d, and this version of Klamm reads only format %d", data[0], entryFormat)
	}
	in := kbin.Reader{Src: data[1:]}
	e.request, e.response = in.Uuid(), bytes.Clone(in.NullableBytes())
	if !in.Ok() {
		return entry{}, errors.New("it is cut short")
	}
	e.records, err = metadata.DecodeRecords(in.Src)
	return e, err
}

type state struct {
	image    *metadata.Image
	settings *config.Broker
}

// outcome is a request that took effect.
type outcome struct {
	request  [16]byte
	response []byte
	index    uint64
}

// machine builds images from committed entries. It is a quorum.StateMachine.
type machine struct {
	node  *config.Node
	state cell[state]

	mu           sync.Mutex
	outcomes     []outcome // the newest few
	completeFrom uint64    // no outcome after this index is missing
}

func newMachine(node *config.Node, static *config.Broker) *machine {
	m := &machine{node: node}
	m.state.set(state{metadata.Empty(), static})
	return m
}

func (m *machine) Apply(index uint64, data []byte) error {
	e, err := decodeEntry(data)
	if err != nil {
		return err
	}
	image, err := m.state.get().image.Apply(index, e.records)
	if err != nil {
		return err
	}
	if e.request != [16]byte{} && m.node.IsController {
		m.remember(outcome{e.request, e.response, index})
	}
	m.publish(image)
	return nil
}

func (m *machine) Restore(index uint64, snapshot []byte) error {
	image, err := metadata.FromSnapshot(index, snapshot)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.completeFrom = index
	m.mu.Unlock()
	m.publish(image)
	return nil
}

func (m *machine) Snapshot() []byte { return m.state.get().image.Snapshot() }

func (m *machine) publish(image *metadata.Image) {
	old := m.state.get()
	next := state{image, old.settings}
	if image.ConfigsChanged(old.image) {
		next.settings = m.node.Broker(image.ClusterConfigs(), image.BrokerConfigs(m.node.ID))
	}
	m.state.set(next)
}

func (m *machine) remember(o outcome) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.outcomes) == keptOutcomes {
		m.completeFrom = max(m.completeFrom, m.outcomes[0].index)
		m.outcomes = slices.Delete(m.outcomes, 0, 1)
	}
	m.outcomes = append(m.outcomes, o)
}

// recall looks for a request that was first sent after an index. Not finding it
// proves that it took no effect only if certain is true.
func (m *machine) recall(request [16]byte, after uint64) (found *outcome, certain bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, o := range m.outcomes {
		if o.request == request {
			return &o, true
		}
	}
	return nil, after >= m.completeFrom
}
