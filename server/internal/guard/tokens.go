package guard

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

// CreateToken lets everyone create tokens of their own.
func CreateToken() Rule {
	return typed("CreateTokens on the owner, if that is another user",
		func(c Caller, req *kmsg.CreateDelegationTokenRequest, serve func() *kmsg.CreateDelegationTokenResponse) *kmsg.CreateDelegationTokenResponse {
			owner := c.client.Principal
			if name := req.OwnerPrincipalName; name != nil && *name != "" {
				owner = orEmpty(req.OwnerPrincipalType) + ":" + *name
			}
			var err error
			if !c.mayUseTokens {
				err = kerr.DelegationTokenRequestNotAllowed
			} else if owner != c.client.Principal {
				err = c.Check(kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, owner)
			}
			if err == nil {
				return serve()
			}
			resp := &kmsg.CreateDelegationTokenResponse{ErrorCode: wire.ErrorCode(err), IssueTimestamp: -1, ExpiryTimestamp: -1, MaxTimestamp: -1}
			resp.PrincipalType, resp.PrincipalName, _ = strings.Cut(owner, ":")
			resp.TokenRequesterPrincipalType, resp.TokenRequesterPrincipalName, _ = strings.Cut(c.client.Principal, ":")
			return resp
		})
}

func orEmpty(name *string) string {
	if name == nil {
		return ""
	}
	return *name
}

// DescribeTokens leaves out the tokens that the caller may not see. A token's
// description holds its secret.
func DescribeTokens() Rule {
	return typed("Lists a user's own tokens, and those with Describe on them or DescribeTokens on their owner",
		func(c Caller, _ *kmsg.DescribeDelegationTokenRequest, serve func() *kmsg.DescribeDelegationTokenResponse) *kmsg.DescribeDelegationTokenResponse {
			resp := serve()
			resp.TokenDetails = slices.DeleteFunc(resp.TokenDetails, func(t kmsg.DescribeDelegationTokenResponseTokenDetail) bool { return !c.maySee(t) })
			return resp
		})
}

func (c Caller) maySee(t kmsg.DescribeDelegationTokenResponseTokenDetail) bool {
	owner := t.PrincipalType + ":" + t.PrincipalName
	parties := []string{owner, t.TokenRequesterPrincipalType + ":" + t.TokenRequesterPrincipalName}
	for _, r := range t.Renewers {
		parties = append(parties, r.PrincipalType+":"+r.PrincipalName)
	}
	return slices.Contains(parties, c.client.Principal) ||
		c.May(Describe, kmsg.ACLResourceTypeDelegationToken, t.TokenID) || c.May(kmsg.ACLOperationDescribeTokens, kmsg.ACLResourceTypeUser, owner)
}
