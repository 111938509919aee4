package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/server/internal/web"
)

type aclRow struct {
	Principal  string                      `json:"principal"`
	Host       string                      `json:"host"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Resource   kmsg.ACLResourceType        `json:"resource"`
	Name       string                      `json:"name"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern"`
}

type aclList struct {
	Enabled bool     `json:"enabled"`
	ACLs    []aclRow `json:"acls"`
}

func listACLs(ctx context.Context, _ *http.Request, c *web.Caller) (aclList, error) {
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	rows := []aclRow{}
	answer, err := request.RequestWith(ctx, c.Client())
	if err != nil || answer.ErrorCode == kerr.SecurityDisabled.Code {
		return aclList{ACLs: rows}, err
	}
	for _, resource := range answer.Resources {
		for _, a := range resource.ACLs {
			rows = append(rows, aclRow{a.Principal, a.Host, a.PermissionType, a.Operation, resource.ResourceType, resource.ResourceName, resource.ResourcePatternType})
		}
	}
	slices.SortFunc(rows, func(a, b aclRow) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Host, b.Host))
	})
	return aclList{true, rows}, client.RefusalOf(answer.ErrorCode, answer.ErrorMessage)
}

// readACL refuses the wildcards of a filter, with which one deletion would remove many.
func readACL(r *http.Request) (a aclRow, err error) {
	if err := web.ReadJSON(r, &a); err != nil {
		return a, err
	}
	exactPattern := a.Pattern == kmsg.ACLResourcePatternTypeLiteral || a.Pattern == kmsg.ACLResourcePatternTypePrefixed
	if !exactPattern || a.Permission <= kmsg.ACLPermissionTypeAny || a.Operation <= kmsg.ACLOperationAny || a.Resource <= kmsg.ACLResourceTypeAny {
		return a, web.Errorf(http.StatusBadRequest, "an ACL needs one permission, operation, resource and pattern")
	}
	return a, nil
}

func createACL(ctx context.Context, r *http.Request, c *web.Caller) (done, error) {
	a, err := readACL(r)
	if err != nil {
		return done{}, err
	}
	request := kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: a.Resource, ResourceName: a.Name, ResourcePatternType: a.Pattern,
		Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
	}}}
	answer, err := request.RequestWith(ctx, c.Client())
	if err != nil {
		return done{}, err
	}
	for _, result := range answer.Results {
		err = cmp.Or(err, client.RefusalOf(result.ErrorCode, result.ErrorMessage))
	}
	return done{}, err
}

func deleteACL(ctx context.Context, r *http.Request, c *web.Caller) (done, error) {
	a, err := readACL(r)
	if err != nil {
		return done{}, err
	}
	request := kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: a.Resource, ResourceName: &a.Name, ResourcePatternType: a.Pattern,
		Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
	}}}
	answer, err := request.RequestWith(ctx, c.Client())
	if err != nil {
		return done{}, err
	}
	for _, result := range answer.Results {
		err = cmp.Or(err, client.RefusalOf(result.ErrorCode, result.ErrorMessage))
		for _, match := range result.MatchingACLs {
			err = cmp.Or(err, client.RefusalOf(match.ErrorCode, match.ErrorMessage))
		}
	}
	return done{}, err
}
