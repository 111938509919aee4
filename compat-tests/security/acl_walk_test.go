package security

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// aclAnyTopic stands in a need for a permission that any topic will do for.
const aclAnyTopic = -kmsg.ACLResourceTypeTopic

func aclCases() []aclCase {
	return slices.Concat(aclReadingCases(), aclClientCases(),
		aclAlterConfigsOf(kmsg.ConfigResourceTypeTopic, "retention.ms", "999999999", aclOnTopic(aclAlterConfigs).each()),
		aclAlterConfigsOf(kmsg.ConfigResourceTypeGroupConfig, "share.auto.offset.reset", "earliest", aclOnGroup(aclAlterConfigs).each()),
		aclAlterConfigsOf(kmsg.ConfigResourceTypeBroker, "message.max.bytes", "2000000", aclOnCluster(aclAlterConfigs))[:1],
		aclAlterConfigsOf(kmsg.ConfigResourceTypeBrokerLogger, "root", "INFO", aclOnCluster(aclAlterConfigs))[:1],
		aclAdminCases())
}

// aclUsers has the rules of each user. A user's name says what they have or lack.
type aclUsers map[string][]aclRule

func (p aclPermission) rule(user string, as func(string, kmsg.ACLOperation, kmsg.ACLResourceType, string) aclRule) aclRule {
	name, named := map[kmsg.ACLResourceType]string{
		kmsg.ACLResourceTypeTopic: aclTopic, kmsg.ACLResourceTypeGroup: aclGroup,
		kmsg.ACLResourceTypeTransactionalId: aclProducer, kmsg.ACLResourceTypeUser: "User:" + aclOwner,
	}[p.resource]
	if !named {
		name = "*"
	}
	return as(user, p.op, max(p.resource, -p.resource), name)
}

func aclUserName(prefix string, permissions []aclPermission) string {
	for _, p := range permissions {
		prefix += fmt.Sprintf("-%s-%d", strings.ToLower(p.op.String()), p.resource)
	}
	return prefix
}

// lacking returns a user who may do everything but meet the need.
func (u aclUsers) lacking(need aclNeed) string {
	user := aclUserName("lacks", need.anyOf)
	u[user] = nil
	for resource := kmsg.ACLResourceTypeTopic; resource <= kmsg.ACLResourceTypeUser; resource++ {
		u[user] = append(u[user], aclAllow(user, kmsg.ACLOperationAll, resource, "*"))
	}
	for _, p := range need.anyOf {
		u[user] = append(u[user], p.rule(user, aclDeny))
	}
	return user
}

// having returns a user for each way of meeting the needs, who may do nothing else.
func (u aclUsers) having(needs []aclNeed, chosen ...aclPermission) (users []string) {
	if len(needs) > 0 {
		for _, p := range needs[0].anyOf {
			users = append(users, u.having(needs[1:], append(slices.Clone(chosen), p)...)...)
		}
		return users
	}
	user := aclUserName("has", chosen)
	u[user] = nil
	for _, p := range chosen {
		u[user] = append(u[user], p.rule(user, aclAllow))
	}
	return []string{user}
}

// aclWalk takes a broker through its APIs.
type aclWalk struct {
	*aclScene
	t      *testing.T
	users  aclUsers
	conns  map[string]*aclConn
	served map[kmsg.Key]kmsg.ApiVersionsResponseApiKey
}

func TestEveryAPINeedsItsPermission(t *testing.T) {
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		w := &aclWalk{t: t, users: aclUsers{}, conns: map[string]*aclConn{}, served: map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}}
		for _, c := range aclCases() {
			w.users.having(c.needs)
			for _, need := range c.needs {
				w.users.lacking(need)
			}
		}
		cluster := broker.StartForTest(t, aclConfig(kind, slices.Concat(slices.Collect(maps.Keys(w.users)), aclPeople()), aclSceneSettings()))
		w.aclScene = aclNewScene(t, cluster)
		for user := range w.users {
			w.conns[user] = aclLogin(t, cluster, user)
		}
		for _, api := range w.root.succeed(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
			w.served[kmsg.Key(api.ApiKey)] = api
		}
		if kind == broker.Klamm {
			w.checkEveryVersionHasACase()
		}

		aclCheckSessionsAndPatterns(t, kind, cluster, w.aclScene)
		aclCheckWhatDescribeShows(t, cluster, w.aclScene)
		w.root.setRules(append(slices.Concat(slices.Collect(maps.Values(w.users))...), aclAllow(aclSecret, aclRead, kmsg.ACLResourceTypeTopic, "*"))...)
		before := w.state()
		for c, version := range w.steps() {
			for _, need := range c.needs {
				w.checkRefusal(c, version, need)
			}
		}
		if after := w.state(); after != before {
			t.Errorf("refused requests changed the cluster from\n%s\nto\n%s", before, after)
		}
		for c, version := range w.steps() {
			w.checkPasses(c, version)
			for _, need := range c.needs {
				w.checkOthersAreServed(c, version, need)
			}
		}
		aclCheckDecisions(t, cluster, false)
	})
}

func (w *aclWalk) steps() iter.Seq2[aclCase, int16] {
	return func(yield func(aclCase, int16) bool) {
		for _, c := range aclCases() {
			api, served := w.served[c.key]
			if !served {
				w.t.Fatalf("%s is not served", c.key.Name())
			}
			for version := max(c.from, api.MinVersion); version <= api.MaxVersion && (c.to == 0 || version <= c.to); version++ {
				if !yield(c, version) {
					return
				}
			}
		}
	}
}

func (w *aclWalk) checkEveryVersionHasACase() {
	// Produce is listed from v0, and served from v3.
	walked := map[[2]int16]bool{{0, 0}: true, {0, 1}: true, {0, 2}: true}
	for c, version := range w.steps() {
		walked[[2]int16{c.key.Int16(), version}] = true
	}
	for key, api := range w.served {
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			if !walked[[2]int16{api.ApiKey, version}] {
				w.t.Errorf("no case says what %s v%d needs", key.Name(), version)
			}
		}
	}
}

func (c aclCase) request(s *aclScene, version int16) kmsg.Request {
	if c.group != "" {
		s = s.in(c.group)
	}
	req := s.at(c.key, version)
	if c.change != nil {
		c.change(s, req)
	}
	return req
}

func aclIsDenial(code int16) bool {
	return strings.HasSuffix(kerr.TypedErrorForCode(code).Message, "_AUTHORIZATION_FAILED")
}

func (w *aclWalk) checkRefusal(c aclCase, version int16, need aclNeed) {
	user, req := w.users.lacking(need), c.request(w.aclScene, version)
	what := fmt.Sprintf("%s v%d for %s", c.key.Name(), version, user)
	var resp kmsg.Response
	if need.code != nil {
		resp = w.conns[user].want(what, req, need.code)
	} else {
		resp = w.conns[user].want(what, req)
	}
	id, secrets := w.ids[aclTopic], []string{aclSecret, c.shown}
	// Whoever may describe a topic may learn its name and id.
	if need.code == nil && need.anyOf[0].resource == kmsg.ACLResourceTypeTopic || need.anyOf[0] == (aclPermission{aclDescribe, kmsg.ACLResourceTypeTopic}) {
		secrets = append(secrets, aclTopic, string(id[:]))
	}
	for _, secret := range secrets {
		if bytes.Contains(resp.AppendTo(nil), []byte(secret)) && !bytes.Contains(req.AppendTo(nil), []byte(secret)) {
			w.t.Errorf("%s shows %q", what, secret)
		}
	}
}

func (w *aclWalk) checkPasses(c aclCase, version int16) {
	for _, user := range w.users.having(c.needs) {
		resp := w.conns[user].ask(c.request(w.aclScene, version))
		if codes := aclCodes(resp, ""); slices.ContainsFunc(codes, aclIsDenial) || !bytes.Contains(resp.AppendTo(nil), []byte(c.shown)) {
			w.t.Errorf("%s v%d for %s: codes %v, or it does not show %q", c.key.Name(), version, user, codes, c.shown)
		}
	}
}

// checkOthersAreServed asks about a refused resource and an open one together.
func (w *aclWalk) checkOthersAreServed(c aclCase, version int16, need aclNeed) {
	if !need.partial {
		return
	}
	s := *w.aclScene
	if c.group != "" {
		s = *s.in(c.group)
	}
	names := &s.topics
	switch need.anyOf[0].resource {
	case kmsg.ACLResourceTypeGroup:
		s.groups, names = []string{s.groups[0], aclOpenGroup}, &s.groups
	case kmsg.ACLResourceTypeTransactionalId:
		s.producers, names = []string{aclProducer, aclOpenProducer}, &s.producers
	default:
		s.topics = []string{aclTopic, aclOpenTopic}
	}
	resp := w.conns[w.users.lacking(need)].ask(c.request(&s, version))
	for i, name := range *names {
		id := s.ids[name]
		codes, found := aclCodesIn(reflect.ValueOf(resp).Elem(), name)
		if !found {
			codes, found = aclCodesIn(reflect.ValueOf(resp).Elem(), string(id[:]))
		}
		if denied := i == 0; !found || slices.Contains(codes, need.code.Code) != denied {
			w.t.Errorf("%s v%d for two resources: %s is answered: %v, with codes %v", c.key.Name(), version, name, found, codes)
		}
	}
}

func aclTransactionalBatch(producer *kmsg.InitProducerIDResponse) []byte {
	const crcStart, crcEnd, transactional = 17, 21, 0x10
	var batch kmsg.RecordBatch
	_ = batch.ReadFrom(broker.Batch([]byte("paid"))) // which is whole
	batch.Attributes, batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = transactional, producer.ProducerID, producer.ProducerEpoch, 0
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[crcStart:], crc32.Checksum(data[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}
