package log

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"slices"

	"github.com/klamm-broker/klamm/internal/disk"
)

const (
	stateVersion = 1
	// tailStateName holds the state at the recovery point, when that is inside a segment.
	tailStateName = "tail.state"
)

// state is all that recovery needs to go on from one place in the log. It is
// written only once everything before that place is synced.
type state struct {
	extent
	indexed [3]int // the lengths of the segment's indexes
	ledger  ledger
}

// stateCodec passes each number of a state to or from a list of varints, so that
// one function gives the layout for both directions.
type stateCodec struct {
	data    []byte
	reading bool
	failed  bool
}

func code[T ~int | ~int16 | ~int32 | ~int64](c *stateCodec, fields ...*T) {
	for _, field := range fields {
		if !c.reading {
			c.data = binary.AppendVarint(c.data, int64(*field))
		} else if v, n := binary.Varint(c.data); n > 0 {
			*field, c.data = T(v), c.data[n:]
		} else {
			c.failed = true
		}
	}
}

func codeList[S ~[]E, E any](c *stateCodec, list *S, codeItem func(*E)) {
	n := len(*list)
	if code(c, &n); c.reading {
		if n < 0 || n > len(c.data) {
			c.failed = true
			return
		}
		*list = make(S, n)
	}
	for i := range *list {
		codeItem(&(*list)[i])
	}
}

func (s *state) code(c *stateCodec) {
	code(c, &s.base, &s.end, &s.size, &s.firstTimestamp, &s.maxTimestamp, &s.maxTimestampAt, &s.indexedTime, &s.unindexedBytes, &s.lastAborted)
	code(c, &s.indexed[0], &s.indexed[1], &s.indexed[2])
	g := &s.ledger
	code(c, &g.lastEpoch)
	codeList(c, &g.epochs, func(e *epochStart) {
		code(c, &e.epoch)
		code(c, &e.offset)
	})
	codeList(c, &g.unstable, func(t *transaction) { code(c, &t.first, &t.marker) })
	ids := slices.Sorted(maps.Keys(g.producers))
	codeList(c, &ids, func(id *int64) {
		code(c, id)
		p := g.producer(*id)
		code(c, &p.epoch)
		code(c, &p.coordinatorEpoch)
		code(c, &p.lastTimestamp, &p.lastSeen, &p.lastOffset, &p.transactionFirst)
		codeList(c, &p.batches, func(b *producedBatch) {
			code(c, &b.firstSequence, &b.lastSequence)
			code(c, &b.baseOffset, &b.lastOffset, &b.maxTimestamp)
		})
	})
}

// encodeState describes the log up to the end of its last segment, s.
func encodeState(s *segment, g ledger) []byte {
	st := state{extent: s.extent, ledger: g}
	// An epoch without records is left out; one trimmed to the very end has had some.
	if n := len(g.epochs); n > 0 && g.epochs.latest() != g.lastEpoch {
		st.ledger.epochs = g.epochs[:n-1]
	}
	for i, x := range s.indexes() {
		st.indexed[i] = x.count()
	}
	c := stateCodec{data: []byte{stateVersion}}
	st.code(&c)
	return binary.BigEndian.AppendUint32(c.data, crc32.ChecksumIEEE(c.data))
}

func decodeState(data []byte) (s state, valid bool) {
	body := len(data) - crc32.Size
	if body < 1 || data[0] != stateVersion || binary.BigEndian.Uint32(data[body:]) != crc32.ChecksumIEEE(data[:body]) {
		return state{}, false
	}
	c := stateCodec{data: data[1:body], reading: true}
	s.code(&c)
	return s, !c.failed && len(c.data) == 0
}

// readState returns nil if the file is missing or torn.
func readState(fsys disk.FS, path string) (*state, error) {
	data, err := disk.ReadFile(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if s, valid := decodeState(data); valid {
		return &s, nil
	}
	return nil, nil
}
