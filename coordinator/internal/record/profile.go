package record

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Profile is what a member has said of itself. An empty string is an absent one, but for InstanceID.
type Profile struct {
	ClientID, ClientHost string
	Rack                 string
	Topics               []string // sorted and distinct

	// Only in consumer groups:
	InstanceID             *string
	Pattern                string
	Assignor               string
	RebalanceTimeoutMillis int32
	Classic                *ClassicTerms // set if it speaks JoinGroup and SyncGroup
}

// ClassicTerms is what such a member adds.
type ClassicTerms struct {
	SessionTimeoutMillis int32
	Protocols            []kmsg.JoinGroupRequestProtocol // by preference; at least one
}

// Equal reports whether both would be stored alike.
func (p *Profile) Equal(q *Profile) bool {
	return p.ClientID == q.ClientID && p.ClientHost == q.ClientHost && p.Rack == q.Rack && slices.Equal(p.Topics, q.Topics) &&
		(p.InstanceID == nil) == (q.InstanceID == nil) && OrEmpty(p.InstanceID) == OrEmpty(q.InstanceID) && p.Pattern == q.Pattern && p.Assignor == q.Assignor &&
		p.RebalanceTimeoutMillis == q.RebalanceTimeoutMillis && p.Classic.equal(q.Classic)
}

func (t *ClassicTerms) equal(u *ClassicTerms) bool {
	if t == nil || u == nil {
		return t == u
	}
	return t.SessionTimeoutMillis == u.SessionTimeoutMillis && slices.EqualFunc(t.Protocols, u.Protocols, func(a, b kmsg.JoinGroupRequestProtocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

// Encode returns the value of a ProfilePart.
func (p *Profile) Encode(kind Kind) []byte {
	w := newWriter()
	if kind == Consumer {
		w.data = kbin.AppendCompactNullableString(w.data, p.InstanceID)
	}
	w.optional(p.Rack)
	w.string(p.ClientID)
	w.string(p.ClientHost)
	writeList(w, p.Topics, w.string)
	if kind == Share {
		return w.end()
	}
	w.string(p.Pattern)
	w.int32(p.RebalanceTimeoutMillis)
	w.optional(p.Assignor)
	return w.endTagged(true, func(w *writer) {
		if p.Classic == nil {
			w.int8(0) // Kafka writes the field even when it is null.
			return
		}
		w.int8(1) // not null
		w.int32(p.Classic.SessionTimeoutMillis)
		writeList(w, p.Classic.Protocols, func(protocol kmsg.JoinGroupRequestProtocol) {
			w.string(protocol.Name)
			w.data = kbin.AppendCompactBytes(w.data, protocol.Metadata)
			w.end()
		})
		w.end()
	})
}

// ReadProfile decodes the value of a ProfilePart.
func ReadProfile(kind Kind, data []byte) (Profile, error) {
	return read(data, func(r *reader, p *Profile) {
		if kind == Consumer {
			p.InstanceID = r.CompactNullableString()
		}
		p.Rack, p.ClientID, p.ClientHost = r.optional(), r.CompactString(), r.CompactString()
		p.Topics = readList(r, r.CompactString)
		slices.Sort(p.Topics)
		if kind == Share {
			r.end(nil)
			return
		}
		p.Pattern, p.RebalanceTimeoutMillis, p.Assignor = r.optional(), r.Int32(), r.optional()
		r.end(func(r *reader) {
			if r.Int8() <= 0 {
				return
			}
			p.Classic = &ClassicTerms{SessionTimeoutMillis: r.Int32()}
			r.each(func() {
				p.Classic.Protocols = append(p.Classic.Protocols, kmsg.JoinGroupRequestProtocol{Name: r.CompactString(), Metadata: bytes.Clone(r.CompactBytes())})
				r.end(nil)
			})
			r.end(nil)
		})
	})
}
