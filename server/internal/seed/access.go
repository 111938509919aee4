package seed

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/acl"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

const (
	// maxUsers bounds the start: each user costs two slow hashes.
	maxUsers    = 1000
	maxACLs     = 10_000
	clusterName = "kafka-cluster"
)

type user struct{ name, password string }

func (s *Seed) readUsers(list *item) {
	list.secret = true
	lines := make(map[string]int)
	for entry := range list.entries() {
		f := entry.fields("name", "password")
		u := user{f.need("name").name(), f.need("password").name()}
		if line, repeated := lines[u.name]; repeated {
			entry.fail("this user is on line %d already", line)
		}
		if len(s.users) == maxUsers {
			entry.fail("a seed may have at most %d users", maxUsers)
		}
		lines[u.name], s.users = entry.node.Line, append(s.users, u)
	}
}

func (s *Seed) readACLs(list *item) {
	for entry := range list.entries() {
		f := entry.fields("principal", "operations", "resource", "name", "pattern", "permission", "host")
		a := metadata.ACL{
			Principal: readPrincipal(f.need("principal")), Host: readHost(f.get("host")),
			ResourceType: readWord(f.need("resource"), kmsg.ParseACLResourceType, "topic, group, cluster, transactional_id, delegation_token or user"),
			Pattern:      kmsg.ACLResourcePatternTypeLiteral, Permission: kmsg.ACLPermissionTypeAllow,
		}
		if pattern := f.get("pattern"); pattern.given() {
			a.Pattern = readWord(pattern, kmsg.ParseACLResourcePatternType, "literal or prefixed")
		}
		if permission := f.get("permission"); permission.given() {
			a.Permission = readWord(permission, kmsg.ParseACLPermissionType, "allow or deny")
		}
		a.Name = readResourceName(f, a)
		before := len(s.acls)
		for operation := range f.need("operations").oneOrMore() {
			a.Operation = readOperation(operation, a.ResourceType)
			s.acls = append(s.acls, a)
		}
		if len(s.acls) == before {
			f.get("operations").fail("is empty")
		}
		if len(s.acls) > maxACLs {
			entry.fail("a seed may have at most %d ACLs, counting each operation", maxACLs)
		}
	}
}

// readWord ignores letter case, '_' and '-'. It refuses the words that only a filter may have.
func readWord[Code interface{ String() string }](it *item, parse func(string) (Code, error), choices string) Code {
	code, err := parse(it.text())
	if word := code.String(); err != nil || word == "ANY" || word == "MATCH" {
		it.fail("%.60q is not %s", it.text(), choices)
	}
	return code
}

func readOperation(it *item, resource kmsg.ACLResourceType) kmsg.ACLOperation {
	operation := readWord(it, kmsg.ParseACLOperation, "an operation such as read, write, describe or all; write several as [read, write]")
	if known := acl.Operations(resource); known != 0 && operation != kmsg.ACLOperationAll && known&(1<<operation) == 0 {
		it.fail("a %s has no operation %s", strings.ToLower(resource.String()), strings.ToLower(operation.String()))
	}
	return operation
}

func readResourceName(f fields, a metadata.ACL) string {
	if a.ResourceType == kmsg.ACLResourceTypeCluster {
		if name := f.get("name"); name.given() && name.text() != clusterName {
			name.fail("the cluster needs no name; leave it out")
		}
		return clusterName
	}
	name := f.need("name").name()
	// An ACL that matches nothing would deny nothing.
	switch {
	case name == "*" && a.Pattern == kmsg.ACLResourcePatternTypePrefixed:
		f.get("name").fail(`"*" stands for all names only with pattern: literal`)
	case name != "*" && a.ResourceType == kmsg.ACLResourceTypeTopic && metadata.CheckTopicName(strings.ReplaceAll(name, ".", "_")) != nil:
		f.get("name").fail(`no topic can match %.60q; give one name, "*" alone, or a prefix with pattern: prefixed`, name)
	}
	return name
}

// readPrincipal corrects the case of User, since any other spelling would match nobody.
func readPrincipal(it *item) string {
	kind, name, _ := strings.Cut(it.name(), ":")
	if kind == "" || name == "" || name[0] == ' ' {
		it.fail("must be a type, a colon and a name, as in User:alice")
	}
	if strings.Contains(strings.ToLower(name), "user:") && strings.ContainsAny(name, ",;") {
		it.fail("must be one principal; give each an entry of its own")
	}
	if strings.EqualFold(kind, "User") {
		kind = "User"
	}
	return kind + ":" + name
}

func readHost(it *item) string {
	if !it.given() {
		return "*"
	}
	host := it.text()
	addr, notAddr := netip.ParseAddr(host)
	if addr.Is6() { // as a range it matches however it is spelt
		return netip.PrefixFrom(addr, addr.BitLen()).String()
	}
	if _, notRange := netip.ParsePrefix(host); host != "*" && notAddr != nil && notRange != nil {
		it.fail(`must be "*", an IP address, or a range such as 10.0.0.0/8`)
	}
	return host
}

// LendLogins treats the user as whom the controllers log in to each other as one of
// create.users. Without it they could not form the cluster that the seed is applied to.
// A password that the node itself has stopped using is not lent.
func (s *Seed) LendLogins(nodes []*config.Node) {
	for _, cfg := range nodes {
		if !cfg.Protocol(cfg.ControllerListener).UsesSASL() {
			continue
		}
		login, err := cfg.SASLCredentials(cfg.ControllerListener, true)
		if err != nil { // the node's start reports that
			continue
		}
		mechanism := map[string]int8{config.ScramSHA256: metadata.ScramSHA256, config.ScramSHA512: metadata.ScramSHA512}[login.Mechanism]
		known := slices.ContainsFunc(cfg.InitialUsers, func(u config.InitialUser) bool { return u.Name == login.User && u.Mechanism == mechanism })
		if mechanism != 0 && slices.Contains(s.users, user{login.User, login.Password}) && !known {
			cfg.InitialUsers = append(cfg.InitialUsers, config.InitialUser{
				Name: login.User, Password: login.Password, Mechanism: mechanism, Iterations: config.MinScramIterations,
			})
		}
	}
}
