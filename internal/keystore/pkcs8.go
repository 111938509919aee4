package keystore

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"unicode/utf16"

	"github.com/klamm-broker/klamm/internal/config"
)

// The schemes are PBES2 (RFC 8018), which OpenSSL writes by default, and
// PBE-SHA1-3DES (RFC 7292), which people choose because every Java reads it.
const (
	oidPBES2       = "1.2.840.113549.1.5.13"
	oidPBKDF2      = "1.2.840.113549.1.5.12"
	oidSHA1And3DES = "1.2.840.113549.1.12.1.3"

	maxIterations = 5_000_000
)

var pbkdf2Hashes = map[string]func() hash.Hash{
	"":                    sha1.New,
	"1.2.840.113549.2.7":  sha1.New,
	"1.2.840.113549.2.9":  sha256.New,
	"1.2.840.113549.2.10": sha512.New384,
	"1.2.840.113549.2.11": sha512.New,
}

var cbcCiphers = map[string]struct {
	keyBytes int
	new      func(key []byte) (cipher.Block, error)
}{
	"2.16.840.1.101.3.4.1.2":  {16, aes.NewCipher},
	"2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
	"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher},
	"1.2.840.113549.3.7":      {24, des.NewTripleDESCipher},
}

var errDamagedKey = errors.New("the encrypted key is damaged")

type derivation struct {
	Salt       []byte
	Iterations int
	KeyLength  int                      `asn1:"optional"`
	Hash       pkix.AlgorithmIdentifier `asn1:"optional"`
}

func decryptKey(der []byte, password config.Given) (crypto.PrivateKey, error) {
	var sealed struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &sealed); err != nil {
		return nil, errDamagedKey
	}
	var (
		block cipher.Block
		iv    []byte
		err   error
	)
	switch scheme := sealed.Scheme; scheme.Algorithm.String() {
	case oidPBES2:
		block, iv, err = pbes2Cipher(scheme, password.Value)
	case oidSHA1And3DES:
		block, iv, err = pkcs12Cipher(scheme, password.Value)
	default:
		err = unknownScheme(scheme)
	}
	if err != nil {
		return nil, err
	}
	if len(iv) != block.BlockSize() || len(sealed.Data)%block.BlockSize() != 0 {
		return nil, errDamagedKey
	}
	plain := make([]byte, len(sealed.Data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, sealed.Data)
	key, err := x509.ParsePKCS8PrivateKey(plain) // It ignores the padding.
	if err != nil {
		return nil, fmt.Errorf("the private key is encrypted: %w", wrongPassword(password))
	}
	return key, nil
}

func unknownScheme(scheme pkix.AlgorithmIdentifier) error {
	return fmt.Errorf("the key is encrypted with %s, which Klamm lacks; convert it with openssl pkcs8 -topk8 -v2 aes256", scheme.Algorithm)
}

func readDerivation(scheme pkix.AlgorithmIdentifier) (d derivation, err error) {
	if _, err := asn1.Unmarshal(scheme.Parameters.FullBytes, &d); err != nil || len(d.Salt) == 0 {
		return d, errDamagedKey
	}
	if d.Iterations < 1 || d.Iterations > maxIterations {
		return d, fmt.Errorf("the key's encryption must have from 1 to %d iterations", maxIterations)
	}
	return d, nil
}

func pbes2Cipher(scheme pkix.AlgorithmIdentifier, password string) (block cipher.Block, iv []byte, err error) {
	var parts struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	if _, err := asn1.Unmarshal(scheme.Parameters.FullBytes, &parts); err != nil {
		return nil, nil, errDamagedKey
	}
	if parts.Derivation.Algorithm.String() != oidPBKDF2 {
		return nil, nil, unknownScheme(parts.Derivation)
	}
	d, err := readDerivation(parts.Derivation)
	if err != nil {
		return nil, nil, err
	}
	newHash, cbc := pbkdf2Hashes[d.Hash.Algorithm.String()], cbcCiphers[parts.Cipher.Algorithm.String()]
	switch {
	case newHash == nil:
		return nil, nil, unknownScheme(d.Hash)
	case cbc.new == nil:
		return nil, nil, unknownScheme(parts.Cipher)
	}
	key, err := pbkdf2.Key(newHash, password, d.Salt, d.Iterations, cbc.keyBytes)
	if err != nil {
		return nil, nil, err
	}
	block, err = cbc.new(key)
	return block, parts.Cipher.Parameters.Bytes, err
}

func pkcs12Cipher(scheme pkix.AlgorithmIdentifier, password string) (block cipher.Block, iv []byte, err error) {
	d, err := readDerivation(scheme)
	if err != nil {
		return nil, nil, err
	}
	const forKey, forIV = 1, 2
	block, err = des.NewTripleDESCipher(d.pkcs12Bytes(password, forKey, 3*des.BlockSize))
	return block, d.pkcs12Bytes(password, forIV, des.BlockSize), err
}

// pkcs12Bytes derives n bytes as in appendix B.2 of RFC 7292.
func (d derivation) pkcs12Bytes(password string, purpose byte, n int) (derived []byte) {
	const v = sha1.BlockSize
	fill := func(b []byte) []byte {
		size := (len(b) + v - 1) / v * v
		return bytes.Repeat(b, size/len(b)+1)[:size]
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := slices.Concat(fill(d.Salt), fill(wide))
	for len(derived) < n {
		sum := sha1.Sum(slices.Concat(fill([]byte{purpose}), input))
		for range d.Iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		derived = append(derived, sum[:]...)
		addend := fill(sum[:])
		for block := range slices.Chunk(input, v) {
			carry := 1
			for i := v - 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return derived[:n]
}
