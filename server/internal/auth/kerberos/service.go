package kerberos

import (
	"encoding/asn1"
	"errors"
	"fmt"
	"time"

	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klamm-broker/klamm/internal/config"
)

// Service accepts the tickets for a node's principal. It is safe for concurrent use.
type Service struct {
	*identity
	rules   []rule
	replays *Replays
}

// NewService checks the rules and the files. It never talks to a KDC.
func NewService(settings *config.Kerberos, replays *Replays) (*Service, error) {
	rules, err := parseRules(settings.Rules)
	if err != nil {
		return nil, fmt.Errorf("sasl.kerberos.principal.to.local.rules: %w", err)
	}
	id, err := newIdentity(settings)
	if err != nil {
		return nil, err
	}
	return &Service{identity: id, rules: rules, replays: replays}, nil
}

// Acceptance is one client's login.
type Acceptance struct {
	service  *Service
	user     string // "" until the ticket is accepted
	key      types.EncryptionKey
	sequence int64
	offered  bool
}

// Accept begins a login.
func (s *Service) Accept() *Acceptance { return &Acceptance{service: s} }

// Step takes the client's next message. It returns a user when the login has succeeded.
func (a *Acceptance) Step(message []byte) (reply []byte, user string, err error) {
	if a.offered {
		if err := initiator.verifyNoLayer(a.key, message); err != nil {
			return nil, "", err
		}
		return nil, a.user, nil
	}
	if a.user == "" {
		var req messages.APReq
		if err := guarded(func() error { return a.takeTicket(message, &req) }); err != nil {
			return nil, "", err
		}
		if len(req.APOptions.Bytes) > 0 && types.IsFlagSet(&req.APOptions, flags.APOptionMutualRequired) {
			reply, err = proveService(&req)
			return reply, "", err
		}
	}
	a.offered = true
	reply, err = acceptor.signNoLayer(a.key, a.sequence)
	return reply, "", err
}

func (a *Acceptance) takeTicket(token []byte, req *messages.APReq) error {
	s := a.service
	message, err := unframe(requestPrefix, token)
	if err != nil {
		return err
	}
	if req.Unmarshal(message) != nil {
		return errors.New("the AP-REQ is malformed")
	}
	if !s.is(req.Ticket.SName.NameString, req.Ticket.Realm) {
		return fmt.Errorf("the ticket is for %.200q, not for %q", req.Ticket.SName.PrincipalNameString()+"@"+req.Ticket.Realm, s.name+"@"+s.realm)
	}
	if err := s.verify(req); err != nil {
		return err
	}
	if a.key = req.Authenticator.SubKey; len(a.key.KeyValue) == 0 {
		a.key = req.Ticket.DecryptedEncPart.Key
	}
	if err := checkKey(a.key); err != nil {
		return err
	}
	a.sequence = req.Authenticator.SeqNumber
	// The name comes from the ticket: the client writes the authenticator's realm itself.
	client := req.Ticket.DecryptedEncPart
	a.user, err = localName(s.rules, s.config.LibDefaults.DefaultRealm, client.CName.NameString, client.CRealm)
	return err
}

// verify does not hold a ticket to the addresses in it, as Java does not for SASL.
func (s *Service) verify(req *messages.APReq) error {
	keys, err := s.keys()
	if err != nil {
		return err
	}
	ticket, authenticator, skew := &req.Ticket, &req.Authenticator, s.config.LibDefaults.Clockskew
	// The library would decode these from the open part of the message too.
	ticket.DecryptedEncPart = messages.EncTicketPart{}
	if err := ticket.DecryptEncPart(keys, nil); err != nil {
		return fmt.Errorf("the ticket: %.400q", err.Error()) // It repeats names that the client chose.
	}
	client := ticket.DecryptedEncPart.CName
	if _, err := ticket.Valid(skew); err != nil {
		return fmt.Errorf("the ticket of %q: %w", client.PrincipalNameString(), err)
	}
	switch {
	case req.DecryptAuthenticator(ticket.DecryptedEncPart.Key) != nil, !authenticator.CName.Equal(client):
		err = errors.New("does not belong to the ticket")
	case time.Since(authenticator.CTime).Abs() > skew:
		err = fmt.Errorf("is over %v off this node's clock", skew)
	case s.replays.seen(req.EncryptedAuthenticator.Cipher, skew):
		err = errors.New("was used before")
	default:
		return nil
	}
	return fmt.Errorf("the authenticator of %q %w", client.PrincipalNameString(), err)
}

// proveService returns the AP-REP, which gokrb5 can only read.
func proveService(req *messages.APReq) ([]byte, error) {
	seen := req.Authenticator
	part, err := asn1.Marshal(messages.EncAPRepPart{CTime: seen.CTime, Cusec: seen.Cusec, SequenceNumber: int64(uint32(seen.SeqNumber))})
	if err != nil {
		return nil, err
	}
	part = asn1tools.AddASNAppTag(part, asnAppTag.EncAPRepPart)
	sealed, err := crypto.GetEncryptedData(part, req.Ticket.DecryptedEncPart.Key, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, err := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: sealed})
	if err != nil {
		return nil, err
	}
	return frame(replyPrefix, asn1tools.AddASNAppTag(reply, asnAppTag.APREP))
}
