package client

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/order"
)

// ACL is one binding. Package kmsg writes its enumerations as Kafka's names.
type ACL struct {
	Principal  string                      `json:"principal"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Type       kmsg.ACLResourceType        `json:"resource_type"`
	Name       string                      `json:"resource_name"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern"`
	Host       string                      `json:"host"`
}

// ACLs lists all ACLs, by principal and then by resource.
func ACLs(ctx context.Context, cl *kgo.Client) ([]ACL, error) {
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	answer, err := request.RequestWith(ctx, cl)
	if err != nil {
		return nil, err
	}
	acls := []ACL{}
	for _, r := range answer.Resources {
		for _, e := range r.ACLs {
			acls = append(acls, ACL{e.Principal, e.PermissionType, e.Operation, r.ResourceType, r.ResourceName, r.ResourcePatternType, e.Host})
		}
	}
	order.Sort(acls, func(a, b ACL) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern),
			cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Host, b.Host))
	})
	return acls, RefusalOf(answer.ErrorCode, answer.ErrorMessage)
}

// AddACLs returns those that were added, and the first refusal.
func AddACLs(ctx context.Context, cl *kgo.Client, acls ...ACL) (added []ACL, err error) {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.Type, ResourceName: a.Name, ResourcePatternType: a.Pattern,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	answer, err := request.RequestWith(ctx, cl)
	if err != nil {
		return nil, err
	}
	for i, result := range answer.Results[:min(len(acls), len(answer.Results))] {
		if err = cmp.Or(err, RefusalOf(result.ErrorCode, result.ErrorMessage)); result.ErrorCode == 0 {
			added = append(added, acls[i])
		}
	}
	return added, err
}

// DeleteACLs sends each ACL as a filter, so a wildcard such as the operation ANY would delete many.
func DeleteACLs(ctx context.Context, cl *kgo.Client, acls ...ACL) error {
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, a := range acls {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: a.Type, ResourceName: &a.Name, ResourcePatternType: a.Pattern,
			Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	answer, err := request.RequestWith(ctx, cl)
	if err != nil {
		return err
	}
	for _, result := range answer.Results {
		err = cmp.Or(err, RefusalOf(result.ErrorCode, result.ErrorMessage))
		for _, match := range result.MatchingACLs {
			err = cmp.Or(err, RefusalOf(match.ErrorCode, match.ErrorMessage))
		}
	}
	return err
}
