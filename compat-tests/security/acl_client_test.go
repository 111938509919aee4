package security

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const aclListener broker.Listener = "USERS"

// aclConfig is one broker whose plaintext listeners are for super users. The
// others log in with PLAIN, where each password is the user's name.
func aclConfig(kind broker.Kind, users []string, settings map[string]string) broker.Config {
	jaas := "org.apache.kafka.common.security.plain.PlainLoginModule required"
	for _, user := range users {
		jaas += fmt.Sprintf(" user_%s=%q", user, user)
	}
	all := map[string]string{
		"authorizer.class.name":                      standardAuthorizer,
		"super.users":                                "User:ANONYMOUS;User:root",
		"sasl.enabled.mechanisms":                    "PLAIN",
		"listener.name.users.plain.sasl.jaas.config": jaas + ` user_root="root";`,

		"offsets.topic.num.partitions":                     "1",
		"transaction.state.log.num.partitions":             "1",
		"share.coordinator.state.topic.num.partitions":     "1",
		"share.coordinator.state.topic.replication.factor": "1",
		"share.coordinator.state.topic.min.isr":            "1",
	}
	maps.Copy(all, settings)
	return broker.Config{Kind: kind, Settings: all, Protocols: map[broker.Listener]string{aclListener: "SASL_PLAINTEXT"}}
}

// aclConn is one user's connection. It sends each request at the version set in it.
type aclConn struct {
	t    *testing.T
	conn net.Conn
}

func aclLogin(t *testing.T, cluster *broker.Cluster, user string) *aclConn {
	t.Helper()
	return aclLoginFrom(t, cluster.Node(1), user, "127.0.0.1")
}

func aclLoginFrom(t *testing.T, node *broker.Node, user, host string) *aclConn {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(host)}}
	conn, err := dialer.DialContext(t.Context(), "tcp", node.Advertised(aclListener))
	must.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	c := &aclConn{t, conn}
	c.succeed(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	c.succeed(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00" + user + "\x00" + user)})
	return c
}

func (c *aclConn) ask(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	resp, err := c.exchange(req)
	if err != nil {
		c.t.Fatalf("%s v%d: %v", kmsg.NameForKey(req.Key()), req.GetVersion(), err)
	}
	return resp
}

func (c *aclConn) exchange(req kmsg.Request) (kmsg.Response, error) {
	if err := c.conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if _, err := c.conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("acl-test")).AppendRequest(nil, req, 1)); err != nil {
		return nil, err
	}
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(c.conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	body := make([]byte, header.Size-4)
	if _, err := io.ReadFull(c.conn, body); err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:] // The header has no tags.
	}
	return resp, resp.ReadFrom(body)
}

// succeed repeats a request until its answer has no error, as a broker may still be loading.
func (c *aclConn) succeed(req kmsg.Request) (resp kmsg.Response) {
	c.t.Helper()
	expect.Eventually(c.t, patience, func(context.Context) error {
		resp = c.ask(req)
		if codes := aclCodes(resp, ""); len(codes) > 0 {
			return fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), kerr.ErrorForCode(codes[0]))
		}
		return nil
	})
	return resp
}

func (c *aclConn) want(what string, req kmsg.Request, want ...*kerr.Error) kmsg.Response {
	c.t.Helper()
	resp := c.ask(req)
	if got := aclCodes(resp, ""); !slices.EqualFunc(got, want, func(code int16, e *kerr.Error) bool { return code == e.Code }) {
		c.t.Errorf("%s: codes %v, want %v", what, got, want)
	}
	return resp
}

// aclCodes returns the distinct errors anywhere in an answer, in rising order. With a
// label, it looks only within the entries that have a name or id of that value.
func aclCodes(resp kmsg.Response, label string) []int16 {
	codes, _ := aclCodesIn(reflect.ValueOf(resp).Elem(), label)
	slices.Sort(codes)
	return slices.Compact(codes)
}

func aclCodesIn(v reflect.Value, label string) (codes []int16, found bool) {
	var parts []reflect.Value
	switch v.Kind() {
	case reflect.Slice:
		for _, entry := range v.Seq2() {
			parts = append(parts, entry)
		}
	case reflect.Struct:
		if found = label == "" || aclIsLabelled(v, label); found {
			label = ""
			for _, name := range []string{"ErrorCode", "AcknowledgeErrorCode"} {
				if code := v.FieldByName(name); code.IsValid() && code.Int() != 0 {
					codes = append(codes, int16(code.Int()))
				}
			}
		}
		for _, f := range v.Fields() {
			parts = append(parts, f)
		}
	}
	for _, part := range parts {
		more, inside := aclCodesIn(part, label)
		codes, found = append(codes, more...), found || inside
	}
	return codes, found
}

func aclIsLabelled(entry reflect.Value, label string) bool {
	for _, f := range entry.Fields() {
		if f = reflect.Indirect(f); f.Kind() == reflect.String && f.String() == label || f.Kind() == reflect.Array && string(f.Bytes()) == label {
			return true
		}
	}
	return false
}

// aclRule is an ACL, in the form in which it is created.
type aclRule = kmsg.CreateACLsRequestCreation

// aclAllow allows op on the resources whose names begin with prefix, or on all for "*".
func aclAllow(user string, op kmsg.ACLOperation, resource kmsg.ACLResourceType, prefix string) aclRule {
	rule := aclRule{
		ResourceType: resource, ResourceName: prefix, ResourcePatternType: kmsg.ACLResourcePatternTypePrefixed,
		Principal: "User:" + user, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	if prefix == "*" || resource == kmsg.ACLResourceTypeCluster {
		rule.ResourcePatternType = kmsg.ACLResourcePatternTypeLiteral
	}
	if resource == kmsg.ACLResourceTypeCluster {
		rule.ResourceName = "kafka-cluster"
	}
	return rule
}

func aclDeny(user string, op kmsg.ACLOperation, resource kmsg.ACLResourceType, prefix string) aclRule {
	rule := aclAllow(user, op, resource, prefix)
	rule.PermissionType = kmsg.ACLPermissionTypeDeny
	return rule
}

type aclFilter = kmsg.DeleteACLsRequestFilter

func aclAnyFilter() aclFilter {
	return aclFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func aclDescribeAll() *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

// setRules replaces all ACLs, and waits until the broker has them.
func (c *aclConn) setRules(rules ...aclRule) {
	c.t.Helper()
	c.succeed(&kmsg.DeleteACLsRequest{Version: 3, Filters: []aclFilter{aclAnyFilter()}})
	c.awaitRules(0)
	c.addRules(rules...)
}

// addRules takes rules that the broker does not have yet.
func (c *aclConn) addRules(rules ...aclRule) {
	c.t.Helper()
	distinct := map[string]bool{}
	for _, rule := range rules {
		distinct[fmt.Sprint(rule)] = true
	}
	before := c.countRules()
	c.succeed(&kmsg.CreateACLsRequest{Version: 3, Creations: rules})
	c.awaitRules(before + len(distinct))
}

func (c *aclConn) countRules() (count int) {
	c.t.Helper()
	for _, resource := range c.succeed(aclDescribeAll()).(*kmsg.DescribeACLsResponse).Resources {
		count += len(resource.ACLs)
	}
	return count
}

func (c *aclConn) awaitRules(want int) {
	c.t.Helper()
	expect.Eventually(c.t, patience, func(context.Context) error {
		if got := c.countRules(); got != want {
			return fmt.Errorf("the broker has %d ACLs, want %d", got, want)
		}
		return nil
	})
}
