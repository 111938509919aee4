package peer

import "github.com/twmb/franz-go/pkg/kmsg"

// Identity is what a node says of itself.
type Identity struct {
	ClusterID   string   // "" if it has none yet
	Incarnation [16]byte // tells one run of a process from the next
	Member      Member   // its ID is 0 on a node that is only a broker
	// Founder is the Raft id that formed its quorum, or 0 if it knows none yet.
	// It tells apart clusters that were given the same id.
	Founder uint64
	// Established says that it has been accepted by its cluster in this run.
	Established bool
	// Voters is its configured list of voters in a canonical form, or "" if it
	// is not one of them.
	Voters string
}

// HelloRequest asks a controller who it is and whether it leads. The leader
// takes it as a request to be let into the cluster.
type HelloRequest struct {
	versioned
	From Identity
	// Probe asks only for the receiver's identity.
	Probe bool
}

// HelloResponse answers a HelloRequest. A refusal is complete too.
type HelloResponse struct {
	versioned
	Result
	From    Identity
	Leading bool
	Members []Member
}

func (i *Identity) fields(c *codec) {
	c.string(&i.ClusterID)
	c.uuid(&i.Incarnation)
	i.Member.fields(c)
	c.uint64(&i.Founder)
	c.bool(&i.Established)
	c.string(&i.Voters)
}

func (m *HelloRequest) fields(c *codec) {
	m.From.fields(c)
	c.bool(&m.Probe)
}

func (m *HelloResponse) fields(c *codec) {
	m.Result.fields(c)
	m.From.fields(c)
	c.bool(&m.Leading)
	list(c, &m.Members, (*Member).fields)
}

func (*HelloRequest) Key() int16                   { return keyHello }
func (m *HelloRequest) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *HelloRequest) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*HelloRequest) ResponseKind() kmsg.Response  { return new(HelloResponse) }

func (*HelloResponse) Key() int16                   { return keyHello }
func (m *HelloResponse) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *HelloResponse) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*HelloResponse) RequestKind() kmsg.Request    { return new(HelloRequest) }
