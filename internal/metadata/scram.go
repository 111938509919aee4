package metadata

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"iter"
	"math/big"
)

// The mechanisms of SCRAM, by their numbers in Kafka's protocol.
const (
	ScramSHA256 int8 = 1
	ScramSHA512 int8 = 2
)

// ScramHash returns a mechanism's hash, or nil for an unknown mechanism.
func ScramHash(mechanism int8) func() hash.Hash {
	switch mechanism {
	case ScramSHA256:
		return sha256.New
	case ScramSHA512:
		return sha512.New
	}
	return nil
}

// NewScramSalt returns a random salt.
func NewScramSalt() []byte {
	var random [sha256.Size]byte
	rand.Read(random[:])
	return ScramSaltFrom(random[:])
}

// ScramSaltFrom makes a salt of a digest. Like one from Kafka's tools, it is 130 bits in base 36.
func ScramSaltFrom(digest []byte) []byte {
	const bits = 130
	n := new(big.Int).SetBytes(digest)
	return n.Rsh(n, uint(8*len(digest)-bits)).Append(nil, 36)
}

// ScramCredential is what a server keeps of a password (RFC 5802).
type ScramCredential struct {
	Salt, StoredKey, ServerKey []byte
	Iterations                 int
}

// NewScramCredential derives the credential of a known mechanism from a salted password.
func NewScramCredential(mechanism int8, salt, saltedPassword []byte, iterations int) ScramCredential {
	newHash := ScramHash(mechanism)
	stored := newHash()
	stored.Write(sign(newHash, saltedPassword, "Client Key"))
	return ScramCredential{salt, stored.Sum(nil), sign(newHash, saltedPassword, "Server Key"), iterations}
}

func sign(newHash func() hash.Hash, key []byte, text string) []byte {
	mac := hmac.New(newHash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// ScramID names a credential.
type ScramID struct {
	User      string
	Mechanism int8
}

func (a ScramID) compare(b ScramID) int {
	return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Mechanism, b.Mechanism))
}

// ScramCredential returns a user's credential for a mechanism.
func (im *Image) ScramCredential(user string, mechanism int8) (ScramCredential, bool) {
	return im.credentials.get(ScramID{user, mechanism})
}

// ScramCredentials yields every credential, by user.
func (im *Image) ScramCredentials() iter.Seq2[ScramID, ScramCredential] { return im.credentials.all() }

// ScramCount returns the number of credentials.
func (im *Image) ScramCount() int { return im.credentials.len() }

// ScramRecord adds or replaces a credential.
type ScramRecord struct {
	ID         ScramID
	Credential ScramCredential
}

// RemoveScramRecord removes a credential.
type RemoveScramRecord struct{ ID ScramID }

func (ScramRecord) kind() kind       { return kindScram }
func (RemoveScramRecord) kind() kind { return kindRemoveScram }

func (r ScramRecord) encode(e *encoder) {
	e.scramID(r.ID)
	e.string(string(r.Credential.Salt))
	e.string(string(r.Credential.StoredKey))
	e.string(string(r.Credential.ServerKey))
	e.int(int64(r.Credential.Iterations))
}

func (r RemoveScramRecord) encode(e *encoder) { e.scramID(r.ID) }

func (r ScramRecord) apply(b *builder) error {
	b.credentials = b.credentials.with(r.ID, r.Credential)
	return nil
}

func (r RemoveScramRecord) apply(b *builder) error {
	b.credentials = b.credentials.without(r.ID)
	return nil
}

func (e *encoder) scramID(id ScramID) {
	e.string(id.User)
	e.int(int64(id.Mechanism))
}

func (d *decoder) scramID() ScramID { return ScramID{d.string(), int8(d.int())} }

func (d *decoder) scram() ScramRecord {
	return ScramRecord{d.scramID(), ScramCredential{[]byte(d.string()), []byte(d.string()), []byte(d.string()), int(d.int())}}
}
