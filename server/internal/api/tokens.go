package api

import (
	"context"
	"crypto/hmac"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// noTime is each time in an answer that the controller had no part in.
const noTime = -1

func splitPrincipal(principal string) (kind, name string) {
	kind, name, _ = strings.Cut(principal, ":")
	return kind, name
}

func tokenRefusal(code *kerr.Error, times int64) *peer.TokenResponse {
	return &peer.TokenResponse{Result: peer.ResultOf(code), IssuedAt: times, ExpiresAt: times, MaxAt: times}
}

func (a *admin) createToken(ctx context.Context, call *session.Request, req *kmsg.CreateDelegationTokenRequest) *kmsg.CreateDelegationTokenResponse {
	resp := kmsg.NewPtrCreateDelegationTokenResponse()
	resp.TokenRequesterPrincipalType, resp.TokenRequesterPrincipalName = splitPrincipal(call.Client.Principal)
	resp.PrincipalType, resp.PrincipalName = splitPrincipal(call.Client.Principal)
	if name := req.OwnerPrincipalName; name != nil && *name != "" {
		resp.PrincipalType, resp.PrincipalName = "", *name
		if req.OwnerPrincipalType != nil {
			resp.PrincipalType = *req.OwnerPrincipalType
		}
	}
	t := a.issueToken(ctx, call.Client, resp.PrincipalType, resp.PrincipalName, req)
	resp.ErrorCode, resp.TokenID = t.ErrorCode, t.ID
	resp.IssueTimestamp, resp.ExpiryTimestamp, resp.MaxTimestamp = t.IssuedAt, t.ExpiresAt, t.MaxAt
	if t.ErrorCode == 0 {
		resp.HMAC = (&metadata.Token{ID: t.ID}).HMAC(a.node.TokenSecret)
	}
	return resp
}

func (a *admin) issueToken(ctx context.Context, client *session.Client, ownerType, owner string, req *kmsg.CreateDelegationTokenRequest) *peer.TokenResponse {
	if !client.MayUseTokens() {
		return tokenRefusal(kerr.DelegationTokenRequestNotAllowed, noTime)
	}
	if name := req.OwnerPrincipalName; name != nil && *name != "" && req.OwnerPrincipalType == nil {
		return tokenRefusal(kerr.InvalidPrincipalType, noTime)
	}
	asked := &peer.TokenRequest{Action: peer.CreateToken, Requester: client.Principal, Owner: ownerType + ":" + owner, Millis: req.MaxLifetimeMillis}
	for _, renewer := range req.Renewers {
		if renewer.PrincipalType != "User" {
			return tokenRefusal(kerr.InvalidPrincipalType, noTime)
		}
		asked.Renewers = append(asked.Renewers, "User:"+renewer.PrincipalName)
	}
	if a.node.TokenSecret == "" {
		return tokenRefusal(kerr.DelegationTokenAuthDisabled, 0)
	}
	return a.change(ctx, asked).(*peer.TokenResponse)
}

func (a *admin) renewToken(ctx context.Context, call *session.Request, req *kmsg.RenewDelegationTokenRequest) *kmsg.RenewDelegationTokenResponse {
	t := a.changeToken(ctx, call.Client, peer.RenewToken, req.HMAC, req.RenewTimeMillis)
	return &kmsg.RenewDelegationTokenResponse{ErrorCode: t.ErrorCode, ExpiryTimestamp: t.ExpiresAt}
}

func (a *admin) expireToken(ctx context.Context, call *session.Request, req *kmsg.ExpireDelegationTokenRequest) *kmsg.ExpireDelegationTokenResponse {
	t := a.changeToken(ctx, call.Client, peer.ExpireToken, req.HMAC, req.ExpiryPeriodMillis)
	return &kmsg.ExpireDelegationTokenResponse{ErrorCode: t.ErrorCode, ExpiryTimestamp: t.ExpiresAt}
}

func (a *admin) changeToken(ctx context.Context, client *session.Client, action peer.TokenAction, password []byte, millis int64) *peer.TokenResponse {
	switch {
	case !client.MayUseTokens():
		return tokenRefusal(kerr.DelegationTokenRequestNotAllowed, noTime)
	case a.node.TokenSecret == "":
		return tokenRefusal(kerr.DelegationTokenAuthDisabled, 0)
	}
	for t := range a.control.Image().Tokens() {
		if hmac.Equal(t.HMAC(a.node.TokenSecret), password) {
			return a.change(ctx, &peer.TokenRequest{Action: action, Requester: client.Principal, ID: t.ID, Millis: millis}).(*peer.TokenResponse)
		}
	}
	return tokenRefusal(kerr.DelegationTokenNotFound, 0)
}

// describeTokens lists the tokens of the given owners, or of all if they are null.
// With ACLs on, the route's rule takes out those that the client may not see.
func (a *admin) describeTokens(_ context.Context, call *session.Request, req *kmsg.DescribeDelegationTokenRequest) *kmsg.DescribeDelegationTokenResponse {
	switch {
	case !call.Client.MayUseTokens():
		return &kmsg.DescribeDelegationTokenResponse{ErrorCode: kerr.DelegationTokenRequestNotAllowed.Code}
	case a.node.TokenSecret == "":
		return &kmsg.DescribeDelegationTokenResponse{ErrorCode: kerr.DelegationTokenAuthDisabled.Code}
	}
	wanted := make(map[string]bool)
	for _, owner := range req.Owners {
		wanted[owner.PrincipalType+":"+owner.PrincipalName] = true
	}
	resp := kmsg.NewPtrDescribeDelegationTokenResponse()
	for t := range a.view().Image.Tokens() {
		if req.Owners == nil || wanted[t.Owner] || wanted[t.Requester] || slices.ContainsFunc(t.Renewers, func(r string) bool { return wanted[r] }) {
			resp.TokenDetails = append(resp.TokenDetails, describedToken(t, a.node.TokenSecret))
		}
	}
	return resp
}

func describedToken(t *metadata.Token, secret string) kmsg.DescribeDelegationTokenResponseTokenDetail {
	detail := kmsg.DescribeDelegationTokenResponseTokenDetail{
		TokenID: t.ID, HMAC: t.HMAC(secret), IssueTimestamp: t.IssuedAt, ExpiryTimestamp: t.ExpiresAt, MaxTimestamp: t.MaxAt,
	}
	detail.PrincipalType, detail.PrincipalName = splitPrincipal(t.Owner)
	detail.TokenRequesterPrincipalType, detail.TokenRequesterPrincipalName = splitPrincipal(t.Requester)
	for _, renewer := range t.Renewers {
		kind, name := splitPrincipal(renewer)
		detail.Renewers = append(detail.Renewers, kmsg.DescribeDelegationTokenResponseTokenDetailRenewer{PrincipalType: kind, PrincipalName: name})
	}
	return detail
}
