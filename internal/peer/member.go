package peer

import "github.com/twmb/franz-go/pkg/kbin"

// Member is a controller's place in the quorum.
type Member struct {
	ID        uint64 // in Raft; a node that lost its log comes back with another
	NodeID    int32
	Directory [16]byte // the id of its metadata folder
	Addr      string   // of its controller listener; "" if it has none
	Voter     bool
}

// fields is also a stored format, so it cannot follow a new version of a message.
func (m *Member) fields(c *codec) {
	c.uint64(&m.ID)
	c.int32(&m.NodeID)
	c.uuid(&m.Directory)
	c.string(&m.Addr)
	c.bool(&m.Voter)
}

// AppendMembers encodes a list of members. The metadata log stores this form.
func AppendMembers(dst []byte, members []Member) []byte {
	return encode(dst, func(c *codec) { list(c, &members, (*Member).fields) })
}

// CutMembers decodes what AppendMembers put at the start of src.
func CutMembers(src []byte) (members []Member, rest []byte, err error) {
	c := codec{in: &kbin.Reader{Src: src}}
	list(&c, &members, (*Member).fields)
	return members, c.in.Src, c.in.Complete()
}
