package certs

import (
	"encoding/asn1"
	"testing"
	"unicode/utf8"

	"github.com/klamm-broker/klamm/internal/must"
)

func attr(tag int, value string, oid ...int) attribute {
	return attribute{oid, asn1.RawValue{Tag: tag, Bytes: []byte(value)}}
}

func cn(value string) attribute { return attr(asn1.TagUTF8String, value, 2, 5, 4, 3) }

// The names are those that Java's X500Principal gives, except that Java 17 garbles
// the old string types BMP and T61.
func TestSubjectsAreWrittenAsInJava(t *testing.T) {
	org := attr(asn1.TagPrintableString, "Acme", 2, 5, 4, 10)
	for want, sets := range map[string][]attributeSET{
		"CN=a,O=Acme":                           {{org}, {cn("a")}},
		"O=Acme,CN=a":                           {{cn("a")}, {org}},
		"CN=a+O=Acme":                           {{cn("a"), org}},
		`CN=\ \ a\, b\=c\+\<\>\#\;\"\\ é\00\ `:  {{cn("  a, b=c+<>#;\"\\ é\x00 ")}},
		"1.2.840.113549.1.9.1=#1603614062,CN=a": {{cn("a")}, {attr(asn1.TagIA5String, "a@b", 1, 2, 840, 113549, 1, 9, 1)}},
		"UID=u,DC=d":                            {{attr(asn1.TagIA5String, "d", 0, 9, 2342, 19200300, 100, 1, 25)}, {attr(asn1.TagUTF8String, "u", 0, 9, 2342, 19200300, 100, 1, 1)}},
		"CN=é,CN=é":                             {{attr(asn1.TagBMPString, "\x00\xe9", 2, 5, 4, 3)}, {attr(asn1.TagT61String, "\xe9", 2, 5, 4, 3)}},
		"CN=#120131":                            {{attr(asn1.TagNumericString, "1", 2, 5, 4, 3)}},
	} {
		der := must.OrPanic(asn1.Marshal(sets))
		if got, err := distinguishedName(der); got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func FuzzSubject(f *testing.F) {
	f.Add(must.OrPanic(asn1.Marshal([]attributeSET{{cn(" a,b")}, {attr(asn1.TagBMPString, "\x00a", 2, 5, 4, 10)}})))
	f.Fuzz(func(t *testing.T, der []byte) {
		if name, _ := distinguishedName(der); !utf8.ValidString(name) {
			t.Errorf("got %q", name)
		}
	})
}

// The names are those that Kafka gives.
func TestMappingRules(t *testing.T) {
	const subject = "CN=Ann,OU=a/b,O=Acme"
	for text, want := range map[string]string{
		"DEFAULT":                                 subject,
		"RULE:^CN=(.*?),.*$/$1/":                  "Ann",
		"RULE:^CN=(.*?),.*O=(.*)$/$1@$2/L":        "ann@acme",
		"RULE:CN=Ann/x/ ,\n RULE:^CN=(A).*/$1x/U": "AX",
		"RULE:CN=Bob.*/x/,DEFAULT":                subject,
		`RULE:^.*OU=(a\/b),.*$/x\/$1/`:            "x/a/b",
		`RULE:^CN=(?<n>\w+),.*/${n}\$/`:           "Ann$",
		`RULE:^CN=(\w+),.*/$12$3/`:                "Ann2$3",
		"RULE:.*/x/":                              "xx",
		"RULE:^.*$/x/":                            "x",
		"RULE:CN=Bob.*/x/":                        "",
	} {
		if got, _ := must.OrPanic(parseRules(text)).apply(subject); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestBadMappingRulesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"default":           "rule 1 must be DEFAULT or",
		"DEFAULT,RULE:a/b":  "rule 2 must be RULE:pattern/replacement/[L|U], with both slashes",
		"RULE:a/b/X":        "where a comma belongs",
		"RULE:(?=a)a/b/":    "no look-around",
		"RULE:a/$/":         "names no group",
		"RULE:a/${absent}/": "names no group",
	} {
		_, err := parseRules(text)
		expect(t, err, want)
	}
}

func FuzzMappingRules(f *testing.F) {
	f.Add(`RULE:^CN=(?<n>.*?),O=(a\/b)$/${n}$2\$/L, DEFAULT`, "CN=a,O=a/b")
	f.Fuzz(func(t *testing.T, text, subject string) {
		parsed, err := parseRules(text)
		if err != nil {
			return
		}
		if _, ok := append(parsed, rule{}).apply(subject); !ok {
			t.Error("DEFAULT did not match")
		}
	})
}
