package controller

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

const (
	clusterResource = "kafka-cluster"
	// lastOperation is TWO_PHASE_COMMIT, for which kmsg has no name.
	lastOperation = 15

	maxDeletedACLs = 10_000
	// maxACLComparisons keeps one deletion from holding up heartbeats.
	maxACLComparisons = 50_000_000
)

func (b *batch) createACLs(req *kmsg.CreateACLsRequest) (kmsg.Response, error) {
	if slices.ContainsFunc(req.Creations, isFilter) {
		// Kafka has no code for this, and fails the whole request.
		return nil, errors.New("the request holds ANY or MATCH, which only a filter may")
	}
	resp := kmsg.NewPtrCreateACLsResponse()
	for _, c := range req.Creations {
		resp.Results = append(resp.Results, creationAnswer(c, b.createACL(metadata.ACL{
			ResourceType: c.ResourceType, Pattern: c.ResourcePatternType, Name: c.ResourceName,
			Principal: c.Principal, Host: c.Host, Operation: c.Operation, Permission: c.PermissionType,
		})))
	}
	return resp, nil
}

func isFilter(c kmsg.CreateACLsRequestCreation) bool {
	return c.ResourceType == kmsg.ACLResourceTypeAny || c.Operation == kmsg.ACLOperationAny || c.PermissionType == kmsg.ACLPermissionTypeAny ||
		c.ResourcePatternType == kmsg.ACLResourcePatternTypeAny || c.ResourcePatternType == kmsg.ACLResourcePatternTypeMatch
}

func creationAnswer(_ kmsg.CreateACLsRequestCreation, err error) kmsg.CreateACLsResponseResult {
	return kmsg.CreateACLsResponseResult{ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
}

func (b *batch) createACL(a metadata.ACL) error {
	if err := checkACL(a); err != nil || b.Image.ACLs().Has(a) {
		return err
	}
	if b.Image.ACLs().Len() >= maxACLs {
		return errTooMany("ACLs", maxACLs)
	}
	b.stage(metadata.ACLRecord{ACL: a})
	return nil
}

func checkACL(a metadata.ACL) error {
	if err := checkACLCodes(a.ResourceType, a.Pattern, a.Operation, a.Permission); err != nil {
		return err
	}
	_, badRange := netip.ParsePrefix(a.Host)
	switch {
	case a.ResourceType == kmsg.ACLResourceTypeCluster && a.Name != clusterResource:
		return wire.Errorf(kerr.InvalidRequest, "the cluster is named %q in ACLs, not %q", clusterResource, a.Name)
	case a.Name == "":
		return wire.Errorf(kerr.InvalidRequest, "the resource's name is empty; * stands for all")
	case !strings.Contains(a.Principal, ":"):
		return wire.Errorf(kerr.InvalidRequest, "the principal %q lacks a type, as in User:name", a.Principal)
	case a.Host == "":
		return wire.Errorf(kerr.InvalidRequest, "the host is empty; * stands for all")
	case strings.Contains(a.Host, "/") && badRange != nil:
		return wire.Errorf(kerr.InvalidRequest, "the host %q is not a range such as 10.0.0.0/8", a.Host)
	}
	return checkLengths("the resource's name, the principal or the host", a.Name, a.Principal, a.Host)
}

func checkACLCodes(resource kmsg.ACLResourceType, pattern kmsg.ACLResourcePatternType, op kmsg.ACLOperation, permission kmsg.ACLPermissionType) error {
	switch {
	case resource <= 0 || resource > kmsg.ACLResourceTypeUser:
		return wire.Errorf(kerr.InvalidRequest, "resource type %d is unknown", resource)
	case pattern <= 0 || pattern > kmsg.ACLResourcePatternTypePrefixed:
		return wire.Errorf(kerr.InvalidRequest, "pattern type %d is unknown", pattern)
	case op <= 0 || op > lastOperation:
		return wire.Errorf(kerr.InvalidRequest, "operation %d is unknown", op)
	case permission <= 0 || permission > kmsg.ACLPermissionTypeAllow:
		return wire.Errorf(kerr.InvalidRequest, "permission type %d is unknown", permission)
	}
	return nil
}

// deleteACLs lists an ACL under every filter that matches it.
func (b *batch) deleteACLs(req *kmsg.DeleteACLsRequest) (kmsg.Response, error) {
	acls := slices.Collect(b.Image.ACLs().All())
	if limit := maxACLComparisons / max(1, len(acls)); len(req.Filters) > limit {
		return nil, errTooMany("filters in one request, with as many ACLs as this cluster has", limit)
	}
	resp := kmsg.NewPtrDeleteACLsResponse()
	matches, removed := 0, make([]bool, len(acls))
	for _, f := range req.Filters {
		filter := metadata.ACLFilter(f)
		result := deletionAnswer(f, checkACLCodes(f.ResourceType, f.ResourcePatternType, f.Operation, f.PermissionType))
		for i, a := range acls {
			if !filter.Matches(a) { // as no ACL does, if the filter has an unknown code
				continue
			}
			if matches++; matches > maxDeletedACLs {
				return nil, wire.Errorf(kerr.InvalidRequest, "the filters match more than %d ACLs; delete them in parts", maxDeletedACLs)
			}
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: a.ResourceType, ResourcePatternType: a.Pattern, ResourceName: a.Name,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
			if !removed[i] {
				removed[i], b.records = true, append(b.records, metadata.RemoveACLRecord{ACL: a})
			}
		}
		resp.Results = append(resp.Results, result)
	}
	return resp, nil
}

func deletionAnswer(_ kmsg.DeleteACLsRequestFilter, err error) kmsg.DeleteACLsResponseResult {
	return kmsg.DeleteACLsResponseResult{ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
}
