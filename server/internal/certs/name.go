package certs

import (
	"encoding/asn1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// keywords are the attributes that RFC 2253 names.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// The name's ending tells package asn1 that this is a set.
type attributeSET []attribute

// distinguishedName writes a subject exactly as Java's X500Principal.getName does,
// since ACLs hold that text. Package pkix reorders attributes and escapes less.
func distinguishedName(der []byte) (string, error) {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(der, &sets); err != nil {
		return "", fmt.Errorf("the certificate's subject: %w", err)
	}
	var parts []string
	for _, set := range slices.Backward(sets) {
		texts := make([]string, len(set))
		for i, a := range set {
			texts[i] = a.String()
		}
		parts = append(parts, strings.Join(texts, "+"))
	}
	return strings.Join(parts, ","), nil
}

func (a attribute) String() string {
	name, named := keywords[a.Type.String()]
	if text, ok := textOf(a.Value); ok && named {
		return name + "=" + escape(text)
	}
	if !named {
		name = a.Type.String()
	}
	return name + "=#" + hex.EncodeToString(a.Value.FullBytes)
}

func textOf(v asn1.RawValue) (text string, ok bool) {
	var runes []rune
	switch {
	case v.Class != asn1.ClassUniversal || v.IsCompound:
		return "", false
	case v.Tag == asn1.TagUTF8String:
		runes = []rune(string(v.Bytes))
	case v.Tag == asn1.TagBMPString && len(v.Bytes)%2 == 0:
		var units []uint16
		for pair := range slices.Chunk(v.Bytes, 2) {
			units = append(units, binary.BigEndian.Uint16(pair))
		}
		runes = utf16.Decode(units)
	case slices.Contains([]int{asn1.TagPrintableString, asn1.TagT61String, asn1.TagIA5String, asn1.TagGeneralString}, v.Tag):
		for _, b := range v.Bytes {
			runes = append(runes, rune(b))
		}
	default:
		return "", false
	}
	return string(runes), true
}

func escape(text string) string {
	const blanks = " \r"
	first, end := len(text)-len(strings.TrimLeft(text, blanks)), len(strings.TrimRight(text, blanks))
	var escaped strings.Builder
	for i, r := range text {
		if r == 0 {
			escaped.WriteString(`\00`)
			continue
		}
		if i < first || i >= end || strings.ContainsRune(`,=+<>#;"\`, r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
