package kerberos

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-broker/klamm/internal/config"
)

// ticketReuse is shorter than any ticket's life, which gokrb5 does not tell.
const ticketReuse = time.Minute

// nodeClient logs in to other nodes. It is safe for concurrent use.
type nodeClient struct {
	*identity
	service string

	mu      sync.Mutex
	tickets map[string]*ticket // by host
}

// ticket is shared by all who dial a host, from before the KDC has answered.
type ticket struct {
	asked time.Time
	ready chan struct{} // closed when the fields below are set
	messages.Ticket
	key types.EncryptionKey
	err error
}

// NewClient checks the files. It first talks to a KDC at the first login.
func NewClient(settings *config.Kerberos) (sasl.Mechanism, error) {
	if settings.Principal == anyPrincipal {
		return nil, errors.New(`a node cannot log in to others as the principal "*"`)
	}
	id, err := newIdentity(settings)
	if err != nil {
		return nil, err
	}
	ownService, _, _ := strings.Cut(id.name, "/")
	return &nodeClient{identity: id, service: cmp.Or(settings.ServiceName, ownService), tickets: map[string]*ticket{}}, nil
}

func (*nodeClient) Name() string { return config.GSSAPI }

func (c *nodeClient) Authenticate(ctx context.Context, addr string) (sasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, nil, err
	}
	t := c.ticketFor(strings.ToLower(host))
	select {
	case <-t.ready:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if t.err != nil {
		return nil, nil, fmt.Errorf("get a ticket for %s/%s: %w", c.service, host, t.err)
	}
	return initiate(t, c.name, c.realm)
}

func (c *nodeClient) ticketFor(host string) *ticket {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.tickets, func(_ string, t *ticket) bool { return t.isSpent() })
	t := c.tickets[host]
	if t == nil {
		t = &ticket{asked: time.Now(), ready: make(chan struct{})}
		c.tickets[host] = t
		go func() { // gokrb5 takes no context, but gives up on a KDC after 5 seconds.
			defer close(t.ready)
			t.err = guarded(func() error { return c.askKDC(host, t) })
		}()
	}
	return t
}

// isSpent keeps a failure for a second, to spare the KDC.
func (t *ticket) isSpent() bool {
	select {
	case <-t.ready:
		age := time.Since(t.asked)
		return age > ticketReuse || t.err != nil && age > time.Second
	default:
		return false
	}
}

func (c *nodeClient) askKDC(host string, t *ticket) error {
	keys, err := c.keys()
	if err != nil {
		return err
	}
	kdc := client.NewWithKeytab(c.name, c.realm, keys, c.config, client.DisablePAFXFAST(true))
	defer kdc.Destroy()
	if err := kdc.Login(); err != nil {
		return err
	}
	if t.Ticket, t.key, err = kdc.GetServiceTicket(c.service + "/" + host); err != nil {
		return err
	}
	return checkKey(t.key)
}

// initiation asks for no AP-REP, since the service's wrap token proves as much.
type initiation struct {
	key      types.EncryptionKey
	sequence int64
}

func initiate(t *ticket, name, realm string) (sasl.Session, []byte, error) {
	authenticator, err := types.NewAuthenticator(realm, types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, name))
	if err != nil {
		return nil, nil, err
	}
	// RFC 4121, 4.1.1: the length of the channel bindings' hash, no hash, and the flags.
	checksum := append(binary.LittleEndian.AppendUint32(nil, 16), make([]byte, 16)...)
	authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: binary.LittleEndian.AppendUint32(checksum, gssapi.ContextFlagInteg)}
	if err := authenticator.GenerateSeqNumberAndSubKey(t.key.KeyType, len(t.key.KeyValue)); err != nil {
		return nil, nil, err
	}
	req, err := messages.NewAPReq(t.Ticket, t.key, authenticator)
	if err != nil {
		return nil, nil, err
	}
	message, err := req.Marshal()
	if err != nil {
		return nil, nil, err
	}
	token, err := frame(requestPrefix, message)
	return initiation{authenticator.SubKey, authenticator.SeqNumber}, token, err
}

func (i initiation) Challenge(offer []byte) (done bool, choice []byte, err error) {
	if err := acceptor.verifyNoLayer(i.key, offer); err != nil {
		return false, nil, err
	}
	choice, err = initiator.signNoLayer(i.key, i.sequence)
	return true, choice, err
}
