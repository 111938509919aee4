// Package acl says what a client may do. No authorizer can be configured, so
// every client may do all that a resource supports.
package acl

import "github.com/twmb/franz-go/pkg/kmsg"

// Operations returns the operations that a resource of this type supports, as
// the bit set of an "authorized operations" field.
func Operations(resource kmsg.ACLResourceType) int32 {
	const configs = 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	switch resource {
	case kmsg.ACLResourceTypeTopic:
		return configs | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationCreate |
			1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe
	case kmsg.ACLResourceTypeGroup:
		return configs | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe
	case kmsg.ACLResourceTypeCluster:
		return configs | 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
			1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
	default:
		return 0
	}
}
