package security

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

func aclPeople() []string { return []string{"ann", "bob", "cy"} }

func TestResourcesWithoutACLsCanBeOpenToEveryone(t *testing.T) {
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		aclCheckDecisions(t, broker.StartForTest(t, aclConfig(kind, aclPeople(), map[string]string{"allow.everyone.if.no.acl.found": "true"})), true)
	})
}

// aclModel decides for one user at one host, by reading every rule. Kafka and Klamm must both agree with it.
type aclModel struct {
	rules      []aclRule
	open       bool
	user, host string
}

func aclCovers(r aclRule, name string) bool {
	if r.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed {
		return strings.HasPrefix(name, r.ResourceName)
	}
	return r.ResourceName == name || r.ResourceName == "*"
}

func (m aclModel) says(r aclRule, permission kmsg.ACLPermissionType, ops ...kmsg.ACLOperation) bool {
	within, err := netip.ParsePrefix(r.Host)
	return r.PermissionType == permission && (r.Operation == kmsg.ACLOperationAll || slices.Contains(ops, r.Operation)) &&
		(r.Principal == "User:*" || r.Principal == "User:"+m.user) &&
		(r.Host == "*" || r.Host == m.host || err == nil && within.Contains(netip.MustParseAddr(m.host)))
}

func (m aclModel) allows(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
	implying := append(map[kmsg.ACLOperation][]kmsg.ACLOperation{
		aclDescribe: {aclRead, aclWrite, aclDelete, aclAlter}, aclDescribeConfigs: {aclAlterConfigs},
	}[op], op)
	covered, allowed := false, false
	for _, r := range m.rules {
		if r.ResourceType != resource || !aclCovers(r, name) {
			continue
		}
		if m.says(r, kmsg.ACLPermissionTypeDeny, op) {
			return false
		}
		covered, allowed = true, allowed || m.says(r, kmsg.ACLPermissionTypeAllow, implying...)
	}
	return allowed || m.open && !covered
}

// operations is 0 if the resource may not even be described.
func (m aclModel) operations(resource kmsg.ACLResourceType, name string, supported ...kmsg.ACLOperation) (bits int32) {
	for _, op := range append(supported, aclDescribe, aclDescribeConfigs, aclAlterConfigs) {
		if m.allows(aclDescribe, resource, name) && m.allows(op, resource, name) {
			bits |= 1 << op
		}
	}
	return bits
}

func (m aclModel) getsProducerID() bool {
	const topic = kmsg.ACLResourceTypeTopic
	return m.allows(kmsg.ACLOperationIdempotentWrite, kmsg.ACLResourceTypeCluster, "kafka-cluster") || m.allows(aclWrite, topic, "hardcode") ||
		slices.ContainsFunc(m.rules, func(r aclRule) bool {
			// One name stands for all that a pattern covers.
			name := r.ResourceName
			if r.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed {
				name += "~"
			} else if name == "*" {
				name = "~"
			}
			return r.ResourceType == topic && m.says(r, kmsg.ACLPermissionTypeAllow, aclWrite) && m.allows(aclWrite, topic, name)
		})
}

func aclRandomRules(random *rand.Rand, count int) (rules []aclRule) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	resources := []kmsg.ACLResourceType{
		kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeCluster, kmsg.ACLResourceTypeTransactionalId,
	}
	for range count {
		op := kmsg.ACLOperationAll + kmsg.ACLOperation(random.IntN(int(kmsg.ACLOperationIdempotentWrite-kmsg.ACLOperationAll)+1))
		if random.IntN(3) == 0 {
			op = []kmsg.ACLOperation{kmsg.ACLOperationAll, aclWrite}[random.IntN(2)]
		}
		r := aclAllow(pick("ann", "ann", "bob", "*", "Ann"), op, resources[random.IntN(len(resources))], pick("*", "a", "ab", "abc", "ac", "b", "ba"))
		r.Host = pick("*", "*", "*", "127.0.0.1", "127.0.1.2", "127.0.1.0/24", "127.0.0.9/8", "localhost", "::/0")
		if r.ResourceType != kmsg.ACLResourceTypeCluster && random.IntN(3) == 0 {
			r.ResourcePatternType = kmsg.ACLResourcePatternTypeLiteral + kmsg.ACLResourcePatternType(random.IntN(2))
		}
		if random.IntN(4) == 0 {
			r.PermissionType = kmsg.ACLPermissionTypeDeny
		}
		rules = append(rules, r)
	}
	return rules
}

// aclCheckDecisions compares a broker's decisions with the model's, on seeded random rules.
func aclCheckDecisions(t *testing.T, cluster *broker.Cluster, open bool) {
	root, conns := aclLogin(t, cluster, "root"), map[[2]string]*aclConn{}
	for _, user := range aclPeople() {
		for _, host := range []string{"127.0.0.1", "127.0.1.2"} {
			conns[[2]string{user, host}] = aclLoginFrom(t, cluster.Node(1), user, host)
		}
	}
	root.succeed(&kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: []string{"a"}})
	root.succeed(&kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{"a"}})
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		rules := aclRandomRules(random, 1+random.IntN(60))
		root.setRules(rules...)
		for who, conn := range conns {
			m := aclModel{rules, open, who[0], who[1]}
			if got, want := conn.decisions(), m.decisions(); !slices.Equal(got, want) {
				t.Fatalf("seed %d, %v:\n got %v\nwant %v\nrules %v", seed, who, got, want, rules)
			}
		}
	}
}

func aclProbedNames() []string { return []string{"a", "ab", "abc", "abcd", "ac", "b", "bb", "c", "*"} }

func (m aclModel) decisions() (all []string) {
	for _, name := range aclProbedNames() {
		all = append(all, fmt.Sprintf("%s:%b,%b,%t", name,
			m.operations(kmsg.ACLResourceTypeTopic, name, aclRead, aclWrite, aclCreate, aclDelete, aclAlter),
			m.operations(kmsg.ACLResourceTypeGroup, name, aclRead, aclDelete),
			m.allows(aclDescribe, kmsg.ACLResourceTypeTransactionalId, name)))
	}
	cluster := m.operations(kmsg.ACLResourceTypeCluster, "kafka-cluster", aclCreate, aclAlter, aclClusterAction, kmsg.ACLOperationIdempotentWrite)
	return append(all, fmt.Sprintf("cluster:%b,%t", cluster, m.getsProducerID()))
}

func (c *aclConn) decisions() (all []string) {
	allowed := func(resp kmsg.Response, name string) bool {
		return !slices.ContainsFunc(aclCodes(resp, name), aclIsDenial)
	}
	names, metadata := aclProbedNames(), &kmsg.MetadataRequest{Version: 12, IncludeTopicAuthorizedOperations: true}
	for _, name := range names {
		metadata.Topics = append(metadata.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	topics, groups := map[string]int32{}, map[string]int32{}
	for _, t := range c.ask(metadata).(*kmsg.MetadataResponse).Topics {
		topics[*t.Topic] = max(0, t.AuthorizedOperations)
	}
	for _, g := range c.ask(&kmsg.DescribeGroupsRequest{Version: 5, IncludeAuthorizedOperations: true, Groups: names}).(*kmsg.DescribeGroupsResponse).Groups {
		groups[g.Group] = max(0, g.AuthorizedOperations)
	}
	producers := c.ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: names})
	for _, name := range names {
		all = append(all, fmt.Sprintf("%s:%b,%b,%t", name, topics[name], groups[name], allowed(producers, name)))
	}
	cluster := c.ask(&kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true}).(*kmsg.DescribeClusterResponse)
	return append(all, fmt.Sprintf("cluster:%b,%t", cluster.ClusterAuthorizedOperations, allowed(c.ask(&kmsg.InitProducerIDRequest{}), "")))
}
