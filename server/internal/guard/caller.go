package guard

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/acl"
)

// The operations that APIs need.
const (
	Read            = kmsg.ACLOperationRead
	Write           = kmsg.ACLOperationWrite
	Create          = kmsg.ACLOperationCreate
	Delete          = kmsg.ACLOperationDelete
	Alter           = kmsg.ACLOperationAlter
	Describe        = kmsg.ACLOperationDescribe
	ClusterAction   = kmsg.ACLOperationClusterAction
	DescribeConfigs = kmsg.ACLOperationDescribeConfigs
	AlterConfigs    = kmsg.ACLOperationAlterConfigs
)

// The types of resource. A Cluster's name is ignored, as there is only one.
const (
	Topic           = kmsg.ACLResourceTypeTopic
	Group           = kmsg.ACLResourceTypeGroup
	Cluster         = kmsg.ACLResourceTypeCluster
	TransactionalID = kmsg.ACLResourceTypeTransactionalId
)

// Caller is a client whose permissions can be asked. The zero value may do everything.
type Caller struct {
	authorizer   *Authorizer
	client       acl.Client
	mayUseTokens bool
}

// Checked reports whether anything can be denied.
func (c Caller) Checked() bool { return c.authorizer != nil }

// May is for what the client has not asked for by name, so a denial is not logged.
func (c Caller) May(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
	return !c.Checked() || c.authorizer.policy().Allows(c.client, op, resource, nameOf(resource, name))
}

// Check logs a denial, and returns Kafka's error for it.
func (c Caller) Check(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) error {
	if c.May(op, resource, name) {
		return nil
	}
	if book := c.authorizer.trouble; book != nil {
		book.Denied(c.client, op, resource, nameOf(resource, name))
	}
	if skipped, ok := c.authorizer.mayLog(); ok {
		message := "access denied"
		if !c.authorizer.loaded.Load() {
			message += ": only super.users are admitted until this node has joined its cluster"
		}
		c.authorizer.logger.Warn(message, "principal", c.client.Principal, "host", c.client.Host, "operation", word(op),
			"resource", fmt.Sprintf("%s:%.300s", word(resource), nameOf(resource, name)), "unlogged", skipped)
	}
	switch resource {
	case Topic:
		return kerr.TopicAuthorizationFailed
	case Group:
		return kerr.GroupAuthorizationFailed
	case Cluster:
		return kerr.ClusterAuthorizationFailed
	case TransactionalID:
		return kerr.TransactionalIDAuthorizationFailed
	default:
		return kerr.DelegationTokenAuthorizationFailed
	}
}

// CheckTopicID is Check for a topic's id. It refuses an unknown one too, since
// the topic could appear before the request is served.
func (c Caller) CheckTopicID(op kmsg.ACLOperation, id [16]byte) error {
	if !c.Checked() {
		return nil
	}
	topic := c.authorizer.image().TopicByID(id)
	if topic == nil {
		return kerr.UnknownTopicID
	}
	return c.Check(op, Topic, topic.Name)
}

// Operations returns the bit set of an "authorized operations" field.
func (c Caller) Operations(resource kmsg.ACLResourceType, name string) int32 {
	switch {
	case !c.Checked():
		return acl.Operations(resource)
	case resource == Cluster && !c.May(Describe, Cluster, ""):
		return 0
	default:
		return c.authorizer.policy().Operations(c.client, resource, nameOf(resource, name))
	}
}

func nameOf(resource kmsg.ACLResourceType, name string) string {
	if resource == Cluster {
		return "kafka-cluster" // the only one of its type
	}
	return name
}

// word spells a constant such as CLUSTER_ACTION as kafka-acls takes it: ClusterAction.
func word(constant fmt.Stringer) string {
	var spelt strings.Builder
	for part := range strings.SplitSeq(constant.String(), "_") {
		spelt.WriteString(part[:1] + strings.ToLower(part[1:]))
	}
	return spelt.String()
}
