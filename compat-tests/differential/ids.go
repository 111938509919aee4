package differential

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// mark starts a canonical name. It is as long as the prefix that replaces it, so that it can
	// also be replaced inside opaque bytes.
	mark = "~~~~~~~~"
	// What stands for a broker's own values.
	canonicalCluster = "the-cluster"
	canonicalDir     = "/the-log-dir"
	canonicalPort    = 9092
	// Canonical numbers lie above any that a broker gives out in a run.
	firstNumber = 1_000_000_000

	uuidText = len("123e4567-e89b-12d3-a456-426614174000")
)

// pairing links canonical ids of one kind to a broker's.
type pairing[T comparable] struct{ own, canonical map[T]T }

func (p *pairing[T]) link(canonical, own T) {
	if p.own == nil {
		p.own, p.canonical = map[T]T{}, map[T]T{}
	}
	p.own[canonical], p.canonical[own] = own, canonical
}

// toOwn leaves an id that the broker did not choose as it is, also when it comes back.
func (p *pairing[T]) toOwn(canonical T) T {
	if _, known := p.own[canonical]; !known {
		p.link(canonical, canonical)
	}
	return p.own[canonical]
}

// toCanonical gives an id that is new the name fresh.
func (p *pairing[T]) toCanonical(own, fresh T) T {
	var none T
	if own == none {
		return none
	}
	if _, known := p.canonical[own]; !known {
		p.link(fresh, own)
	}
	return p.canonical[own]
}

// ids translates between the canonical form and one broker's, for one play of a sequence.
type ids struct {
	endpoint
	prefix              string
	topics              pairing[[16]byte]
	producers, sessions pairing[int64]
	members, secrets    pairing[string]
}

func isProducerID(name string) bool { return name == "ProducerID" || name == "ProducerIDFilters" }
func isMemberID(name string) bool   { return name == "MemberID" || name == "LeaderID" }

// outward returns the request to send.
func (m *ids) outward(canonical kmsg.Request) kmsg.Request {
	req := clone(canonical)
	names := strings.NewReplacer(mark, m.prefix, canonicalCluster, m.clusterID, canonicalDir, m.dataDir)
	walk(req, func(f field) {
		switch {
		case f.Kind() == reflect.String && isMemberID(f.name):
			f.SetString(m.members.toOwn(f.String()))
		case f.Kind() == reflect.String:
			f.SetString(names.Replace(f.String()))
		case f.Kind() == reflect.Array:
			f.Set(reflect.ValueOf(m.topics.toOwn([16]byte(f.Bytes()))))
		case f.CanInt() && isProducerID(f.name):
			f.SetInt(m.producers.toOwn(f.Int()))
		case f.name == "SessionID":
			f.SetInt(m.sessions.toOwn(f.Int()))
		case f.name == "HMAC":
			f.SetBytes([]byte(m.secrets.toOwn(string(f.Bytes()))))
		case isBytes(f.Value) && holdsBatches(f.name):
			editBatches(f.Bytes(), producerIDAt, m.producers.toOwn)
		case isBytes(f.Value) && f.Len() > 0:
			f.SetBytes(bytes.ReplaceAll(f.Bytes(), []byte(mark), []byte(m.prefix)))
		}
	})
	return req
}

// inward makes an answer canonical. An id that is new in it is named after the step.
func (m *ids) inward(resp kmsg.Response, step int) {
	if tokens, ok := resp.(*kmsg.DescribeDelegationTokenResponse); ok {
		// Only its id tells that a token is another sequence's.
		tokens.TokenDetails = slices.DeleteFunc(tokens.TokenDetails, func(t kmsg.DescribeDelegationTokenResponseTokenDetail) bool {
			return m.secrets.canonical[t.TokenID] == ""
		})
	}
	number := int64(firstNumber + 100*step)
	producer := func(id int64) int64 {
		if id < 0 {
			return id
		}
		return m.producers.toCanonical(id, number)
	}
	names := strings.NewReplacer(m.prefix, mark, m.clusterID, canonicalCluster, m.dataDir, canonicalDir)
	walk(resp, func(f field) {
		switch {
		case f.Kind() == reflect.String && isMemberID(f.name):
			// A classic member's id is its client or instance id, and a UUID.
			stem := f.String()[:max(f.Len()-uuidText, 0)]
			f.SetString(m.members.toCanonical(f.String(), fmt.Sprintf("%sid%d", stem, step)))
		case f.name == "TokenID":
			f.SetString(m.secrets.toCanonical(f.String(), fmt.Sprint("token", step)))
		case f.Kind() == reflect.String:
			f.SetString(names.Replace(f.String()))
		case f.Kind() == reflect.Array:
			var fresh [16]byte
			copy(fresh[:], fmt.Sprintf("%d:%s", step, strings.TrimPrefix(topicOf(f.parent), mark)))
			f.Set(reflect.ValueOf(m.topics.toCanonical([16]byte(f.Bytes()), fresh)))
		case f.CanInt() && isProducerID(f.name):
			f.SetInt(producer(f.Int()))
		case f.name == "SessionID":
			f.SetInt(m.sessions.toCanonical(f.Int(), number))
		case f.name == "Port" && f.CanInt() && f.Int() == m.port:
			f.SetInt(canonicalPort)
		case f.name == "Port" && f.CanUint() && int64(f.Uint()) == m.controllerPort:
			f.SetUint(canonicalPort + 1)
		case f.name == "HMAC":
			f.SetBytes([]byte(m.secrets.toCanonical(string(f.Bytes()), fmt.Sprint("hmac", step))))
		case isBytes(f.Value) && holdsBatches(f.name):
			editBatches(f.Bytes(), producerIDAt, producer)
		case isBytes(f.Value) && f.Len() > 0:
			f.SetBytes(bytes.ReplaceAll(f.Bytes(), []byte(m.prefix), []byte(mark)))
		}
	})
}
