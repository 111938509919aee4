package peer

import "github.com/twmb/franz-go/pkg/kmsg"

// TokenAction is what a TokenRequest asks for.
type TokenAction int16

// The changes to a delegation token.
const (
	CreateToken TokenAction = iota
	RenewToken
	ExpireToken
)

// TokenRequest asks the controller to change a delegation token. Unlike Kafka's
// requests, it says who asks, and neither it nor its answer holds the token's
// password, which would else be written to the metadata log with that answer.
type TokenRequest struct {
	versioned
	Action    TokenAction
	Requester string
	Millis    int64 // the lifetime or period, as the client gave it

	ID string // to renew or expire

	Owner    string // to create
	Renewers []string
}

// TokenResponse gives the token's id and times after the change.
type TokenResponse struct {
	versioned
	Result
	ID                         string
	IssuedAt, ExpiresAt, MaxAt int64
}

func (m *TokenRequest) fields(c *codec) {
	c.int16((*int16)(&m.Action))
	c.string(&m.Requester)
	c.int64(&m.Millis)
	c.string(&m.ID)
	c.string(&m.Owner)
	list(c, &m.Renewers, func(renewer *string, c *codec) { c.string(renewer) })
}

func (m *TokenResponse) fields(c *codec) {
	m.Result.fields(c)
	c.string(&m.ID)
	c.int64(&m.IssuedAt)
	c.int64(&m.ExpiresAt)
	c.int64(&m.MaxAt)
}

func (*TokenRequest) Key() int16                   { return keyToken }
func (m *TokenRequest) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *TokenRequest) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*TokenRequest) ResponseKind() kmsg.Response  { return new(TokenResponse) }

func (*TokenResponse) Key() int16                   { return keyToken }
func (m *TokenResponse) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *TokenResponse) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*TokenResponse) RequestKind() kmsg.Request    { return new(TokenRequest) }
