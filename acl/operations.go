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

// operations has a bit for each operation, by its code.
type operations int32

const allOperations = ^operations(0)

func written(op kmsg.ACLOperation) operations {
	if op == kmsg.ACLOperationAll {
		return allOperations
	}
	return 1 << uint8(op)
}

func (ops operations) has(op kmsg.ACLOperation) bool { return ops&(1<<uint8(op)) != 0 }

// withImplied is for what is allowed. A denial implies nothing.
func (ops operations) withImplied() operations {
	if ops&(1<<kmsg.ACLOperationRead|1<<kmsg.ACLOperationWrite|1<<kmsg.ACLOperationDelete|1<<kmsg.ACLOperationAlter) != 0 {
		ops |= 1 << kmsg.ACLOperationDescribe
	}
	if ops.has(kmsg.ACLOperationAlterConfigs) {
		ops |= 1 << kmsg.ACLOperationDescribeConfigs
	}
	return ops
}
