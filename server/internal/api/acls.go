package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/wire"
)

func errACLsOff() error {
	return wire.Errorf(kerr.SecurityDisabled, "ACLs are off; authorizer.class.name turns them on")
}

func (a *admin) changeACLs(ctx context.Context, req kmsg.Request) kmsg.Response {
	if a.node.Authorizer == nil {
		return control.Refusal(req, errACLsOff())
	}
	return a.change(ctx, req)
}

func (a *admin) describeACLs(_ context.Context, req *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	resp := kmsg.NewPtrDescribeACLsResponse()
	if a.node.Authorizer == nil {
		err := errACLsOff()
		resp.ErrorCode, resp.ErrorMessage = wire.ErrorCode(err), wire.ErrorMessage(err)
		return resp
	}
	filter := metadata.ACLFilter{
		ResourceType: req.ResourceType, ResourceName: req.ResourceName, ResourcePatternType: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, PermissionType: req.PermissionType,
	}
	var last *kmsg.DescribeACLsResponseResource
	for rule := range a.view().Image.ACLs().All() { // by resource
		if !filter.Matches(rule) {
			continue
		}
		if last == nil || last.ResourceType != rule.ResourceType || last.ResourcePatternType != rule.Pattern || last.ResourceName != rule.Name {
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: rule.ResourceType, ResourcePatternType: rule.Pattern, ResourceName: rule.Name,
			})
			last = &resp.Resources[len(resp.Resources)-1]
		}
		last.ACLs = append(last.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: rule.Principal, Host: rule.Host, Operation: rule.Operation, PermissionType: rule.Permission,
		})
	}
	return resp
}

// checkACLCodes refuses the code UNKNOWN, which Kafka takes for a malformed request.
func checkACLCodes(req kmsg.Request) error {
	var unknown bool
	switch req := req.(type) {
	case *kmsg.DescribeACLsRequest:
		unknown = req.ResourceType == 0 || req.ResourcePatternType == 0 || req.Operation == 0 || req.PermissionType == 0
	case *kmsg.CreateACLsRequest:
		unknown = slices.ContainsFunc(req.Creations, func(c kmsg.CreateACLsRequestCreation) bool {
			return c.ResourceType == 0 || c.ResourcePatternType == 0 || c.Operation == 0 || c.PermissionType == 0
		})
	case *kmsg.DeleteACLsRequest:
		unknown = slices.ContainsFunc(req.Filters, func(f kmsg.DeleteACLsRequestFilter) bool {
			return f.ResourceType == 0 || f.ResourcePatternType == 0 || f.Operation == 0 || f.PermissionType == 0
		})
	}
	if unknown {
		return errors.New("a resource type, pattern type, operation or permission type is 0, which stands for none")
	}
	return nil
}
