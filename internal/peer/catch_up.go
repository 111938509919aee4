package peer

import "github.com/twmb/franz-go/pkg/kmsg"

// CatchUpRequest asks a broker to answer once it has acted on the metadata
// entry at Index. It names no cluster: it changes nothing, and a stranger's
// answer only ends a short wait early or late.
type CatchUpRequest struct {
	versioned
	Index int64
}

// CatchUpResponse answers a CatchUpRequest.
type CatchUpResponse struct {
	versioned
	ErrorCode int16
}

func (m *CatchUpRequest) fields(c *codec)  { c.int64(&m.Index) }
func (m *CatchUpResponse) fields(c *codec) { c.int16(&m.ErrorCode) }

func (*CatchUpRequest) Key() int16                   { return keyCatchUp }
func (m *CatchUpRequest) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *CatchUpRequest) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*CatchUpRequest) ResponseKind() kmsg.Response  { return new(CatchUpResponse) }

func (*CatchUpResponse) Key() int16                   { return keyCatchUp }
func (m *CatchUpResponse) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *CatchUpResponse) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*CatchUpResponse) RequestKind() kmsg.Request    { return new(CatchUpRequest) }
