package peer

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

// Attempt lets a controller recognise a request that is sent again.
type Attempt struct {
	// ID is the same in every attempt. It is zero if repeating does no harm.
	ID [16]byte
	// Repeat says that an earlier attempt may have taken effect.
	Repeat bool
	// After is an index that was committed before the first attempt.
	After uint64
}

// ForwardRequest carries another request to the active controller.
type ForwardRequest struct {
	versioned
	ClusterID    string
	Attempt      Attempt
	InnerKey     int16
	InnerVersion int16
	Inner        []byte
}

// ForwardResponse carries the controller's answer, unless Result is a failure.
type ForwardResponse struct {
	versioned
	Result
	Index uint64 // the image with this index holds the outcome
	Inner []byte
}

// InnerRequest decodes the request inside, which aliases nothing. As decoding
// is costly, it first shows admit an empty request of that kind.
func (m *ForwardRequest) InnerRequest(admit func(kmsg.Request) error) (kmsg.Request, error) {
	inner := kmsg.RequestForKey(m.InnerKey)
	switch m.InnerKey {
	case keyReplicaReport:
		inner = new(ReplicaReportRequest)
	case keyToken:
		inner = new(TokenRequest)
	}
	if inner == nil || m.InnerVersion < 0 || m.InnerVersion > inner.MaxVersion() {
		return nil, wire.Errorf(kerr.UnsupportedVersion, "this controller does not know version %d of API %d", m.InnerVersion, m.InnerKey)
	}
	if err := admit(inner); err != nil {
		return nil, err
	}
	inner.SetVersion(m.InnerVersion)
	if err := inner.ReadFrom(bytes.Clone(m.Inner)); err != nil {
		return nil, wire.Errorf(kerr.InvalidRequest, "a forwarded request for API %d is malformed: %v", m.InnerKey, err)
	}
	return inner, nil
}

func (m *ForwardRequest) fields(c *codec) {
	c.string(&m.ClusterID)
	c.uuid(&m.Attempt.ID)
	c.bool(&m.Attempt.Repeat)
	c.uint64(&m.Attempt.After)
	c.int16(&m.InnerKey)
	c.int16(&m.InnerVersion)
	c.bytes(&m.Inner)
}

func (m *ForwardResponse) fields(c *codec) {
	m.Result.fields(c)
	c.uint64(&m.Index)
	c.bytes(&m.Inner)
}

func (*ForwardRequest) Key() int16                   { return keyForward }
func (m *ForwardRequest) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *ForwardRequest) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*ForwardRequest) ResponseKind() kmsg.Response  { return new(ForwardResponse) }

func (*ForwardResponse) Key() int16                   { return keyForward }
func (m *ForwardResponse) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *ForwardResponse) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*ForwardResponse) RequestKind() kmsg.Request    { return new(ForwardRequest) }
