package peer

import "github.com/twmb/franz-go/pkg/kmsg"

// RaftRequest carries Raft messages one way, from one controller to another.
type RaftRequest struct {
	versioned
	ClusterID string // "" from a controller that has not yet received the log
	Founder   uint64 // as in Identity
	From      Member
	To        uint64
	Messages  [][]byte
}

// RaftResponse says whether the messages were taken in.
type RaftResponse struct {
	versioned
	Result
}

func (m *RaftRequest) fields(c *codec) {
	c.string(&m.ClusterID)
	c.uint64(&m.Founder)
	m.From.fields(c)
	c.uint64(&m.To)
	c.byteStrings(&m.Messages)
}

func (*RaftRequest) Key() int16                   { return keyRaft }
func (m *RaftRequest) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *RaftRequest) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*RaftRequest) ResponseKind() kmsg.Response  { return new(RaftResponse) }

func (*RaftResponse) Key() int16                   { return keyRaft }
func (m *RaftResponse) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *RaftResponse) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*RaftResponse) RequestKind() kmsg.Request    { return new(RaftRequest) }
