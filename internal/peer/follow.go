package peer

import "github.com/twmb/franz-go/pkg/kmsg"

// FollowRequest is a broker-only node's long poll for committed metadata.
type FollowRequest struct {
	versioned
	From  Identity
	After uint64 // the index of the last entry that it has
}

// FollowResponse holds a snapshot, or the entries that follow After, if any.
type FollowResponse struct {
	versioned
	Result
	Members       []Member
	SnapshotIndex uint64 // 0 if there is no snapshot
	Snapshot      []byte
	Entries       [][]byte
}

func (m *FollowRequest) fields(c *codec) {
	m.From.fields(c)
	c.uint64(&m.After)
}

func (m *FollowResponse) fields(c *codec) {
	m.Result.fields(c)
	list(c, &m.Members, (*Member).fields)
	c.uint64(&m.SnapshotIndex)
	c.bytes(&m.Snapshot)
	c.byteStrings(&m.Entries)
}

func (*FollowRequest) Key() int16                   { return keyFollow }
func (m *FollowRequest) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *FollowRequest) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*FollowRequest) ResponseKind() kmsg.Response  { return new(FollowResponse) }

func (*FollowResponse) Key() int16                   { return keyFollow }
func (m *FollowResponse) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *FollowResponse) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*FollowResponse) RequestKind() kmsg.Request    { return new(FollowRequest) }
