package kerberos

import (
	"bytes"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// A context token (RFC 4121, 4.1) starts with Kerberos's OID and the kind of its message.
const (
	mechanismOID  = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02"
	requestPrefix = mechanismOID + "\x01\x00"
	replyPrefix   = mechanismOID + "\x02\x00"
)

func frame(prefix string, message []byte) ([]byte, error) {
	return asn1.Marshal(asn1.RawValue{Class: asn1.ClassApplication, IsCompound: true, Bytes: append([]byte(prefix), message...)})
}

func unframe(prefix string, token []byte) ([]byte, error) {
	var outer asn1.RawValue
	if _, err := asn1.Unmarshal(token, &outer); err == nil && outer.Class == asn1.ClassApplication && outer.Tag == 0 {
		if message, ok := bytes.CutPrefix(outer.Bytes, []byte(prefix)); ok {
			return message, nil
		}
	}
	return nil, errors.New("the message is not a Kerberos token")
}

// noLayer is both the offer and the choice of no security layer, with no buffer.
const noLayer = "\x01\x00\x00\x00"

// side is one end of a security context.
type side struct {
	flags byte
	usage uint32
}

var (
	initiator = side{0, keyusage.GSSAPI_INITIATOR_SEAL}
	acceptor  = side{1, keyusage.GSSAPI_ACCEPTOR_SEAL}
)

// checkKey refuses DES and RC4, which are broken and have tokens of another form.
func checkKey(key types.EncryptionKey) error {
	switch key.KeyType {
	case etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA256_128, etypeID.AES256_CTS_HMAC_SHA384_192:
		return nil
	default:
		return fmt.Errorf("the session key has encryption type %d, which is not AES", key.KeyType)
	}
}

// signNoLayer returns this side's wrap token (RFC 4121, 4.2.6.2) for noLayer.
func (s side) signNoLayer(key types.EncryptionKey, sequence int64) ([]byte, error) {
	token := gssapi.WrapToken{Flags: s.flags, SndSeqNum: uint64(uint32(sequence)), Payload: []byte(noLayer)}
	if err := token.SetCheckSum(key, s.usage); err != nil {
		return nil, err
	}
	token.EC = uint16(len(token.CheckSum))
	return token.Marshal()
}

// verifyNoLayer checks that this side signed the message, and does without a layer.
// An authorization id in it is ignored, as in Kafka.
func (s side) verifyNoLayer(key types.EncryptionKey, message []byte) error {
	var token gssapi.WrapToken
	if err := token.Unmarshal(message, s == acceptor); err != nil {
		return fmt.Errorf("the wrap token: %w", err)
	}
	// Windows and Heimdal rotate what follows the header, which the library does not undo.
	if body := message[gssapi.HdrLen:]; len(body) > 0 {
		turn := int(token.RRC) % len(body)
		body = slices.Concat(body[turn:], body[:turn])
		token.Payload, token.CheckSum = body[:len(token.Payload)], body[len(token.Payload):]
	}
	if ok, _ := token.Verify(key, s.usage); !ok { // The library's error gives the right checksum away.
		return errors.New("the wrap token's checksum is wrong")
	}
	if len(token.Payload) < len(noLayer) || token.Payload[0]&noLayer[0] == 0 {
		return errors.New("the other side insists on a security layer")
	}
	return nil
}
