package security

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

// describeToken returns the token, if it is among those of the owners.
func (s adminSession) describeToken(id string, owners ...string) *kmsg.DescribeDelegationTokenResponseTokenDetail {
	s.Helper()
	req := &kmsg.DescribeDelegationTokenRequest{}
	for _, owner := range owners {
		req.Owners = append(req.Owners, kmsg.DescribeDelegationTokenRequestOwner{PrincipalType: "User", PrincipalName: owner})
	}
	resp := adminCall(s, req)
	s.wantCode("DescribeDelegationToken", resp.ErrorCode, nil)
	if i := slices.IndexFunc(resp.TokenDetails, func(t kmsg.DescribeDelegationTokenResponseTokenDetail) bool { return t.TokenID == id }); i >= 0 {
		return &resp.TokenDetails[i]
	}
	return nil
}

func (s adminSession) createToken(req *kmsg.CreateDelegationTokenRequest) *kmsg.CreateDelegationTokenResponse {
	s.Helper()
	token := adminCall(s, req)
	must.OK(s, kerr.ErrorForCode(token.ErrorCode))
	s.await("the token is described", func() bool { return s.describeToken(token.TokenID) != nil })
	return token
}

func (s adminSession) renewToken(hmac []byte, millis int64) *kmsg.RenewDelegationTokenResponse {
	s.Helper()
	return adminCall(s, &kmsg.RenewDelegationTokenRequest{HMAC: hmac, RenewTimeMillis: millis})
}

func (s adminSession) expireToken(hmac []byte, millis int64) *kmsg.ExpireDelegationTokenResponse {
	s.Helper()
	return adminCall(s, &kmsg.ExpireDelegationTokenRequest{HMAC: hmac, ExpiryPeriodMillis: millis})
}

func adminCheckTokenLife(s adminSession) {
	token := s.createToken(&kmsg.CreateDelegationTokenRequest{
		MaxLifetimeMillis: 1 << 62, Renewers: []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: "User", PrincipalName: "bob"}},
	})
	want := &kmsg.DescribeDelegationTokenResponseTokenDetail{
		PrincipalType: "User", PrincipalName: "alice", TokenID: token.TokenID, HMAC: token.HMAC, IssueTimestamp: token.IssueTimestamp,
		ExpiryTimestamp: token.IssueTimestamp + adminTokenRenewal, MaxTimestamp: token.IssueTimestamp + adminTokenLifetime,
		Renewers: []kmsg.DescribeDelegationTokenResponseTokenDetailRenewer{{PrincipalType: "User", PrincipalName: "bob"}},
	}
	if s.version >= 3 {
		want.TokenRequesterPrincipalType, want.TokenRequesterPrincipalName = "User", "alice"
	}
	adminEqual(s, "the lengths of the id and the password", []int{len(token.TokenID), len(token.HMAC)}, []int{22, 64})
	adminEqual(s, "the token, by its renewer", s.describeToken(token.TokenID, "bob"), want)
	adminEqual(s, "the token, by a stranger", s.describeToken(token.TokenID, "carol"), nil)
	adminEqual(s, "the tokens of nobody", adminCall(s, &kmsg.DescribeDelegationTokenRequest{Owners: []kmsg.DescribeDelegationTokenRequestOwner{}}).TokenDetails, nil)

	s.wantCode("a wrong password", s.renewToken(token.HMAC[1:], -1).ErrorCode, kerr.DelegationTokenNotFound)
	s.wantCode("a stranger's renewal", s.as("carol").renewToken(token.HMAC, -1).ErrorCode, kerr.DelegationTokenOwnerMismatch)
	s.wantCode("a stranger's expiry", s.as("carol").expireToken(token.HMAC, -1).ErrorCode, kerr.DelegationTokenOwnerMismatch)
	if until := s.as("bob").renewToken(token.HMAC, 1<<40).ExpiryTimestamp; until < want.ExpiryTimestamp || until >= want.MaxTimestamp {
		s.Errorf("a renewal lasts until %d ms after the creation", until-token.IssueTimestamp)
	}
	adminEqual(s, "a late expiry", s.expireToken(token.HMAC, 1<<63-1).ExpiryTimestamp, want.MaxTimestamp)

	s.wantCode("an expiry at once", s.expireToken(token.HMAC, -1).ErrorCode, nil)
	s.await("the token is gone", func() bool { return s.describeToken(token.TokenID) == nil })
}

func adminCheckTokenForAnother(s adminSession) {
	group := []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: "Group", PrincipalName: "g"}}
	s.wantCode("a renewer that is no user", adminCall(s, &kmsg.CreateDelegationTokenRequest{Renewers: group}).ErrorCode, kerr.InvalidPrincipalType)
	untyped := s.createToken(&kmsg.CreateDelegationTokenRequest{OwnerPrincipalType: new(""), OwnerPrincipalName: new("bob")})
	adminEqual(s, "an owner without a type", []string{untyped.PrincipalType, untyped.PrincipalName}, []string{"", "bob"})

	token := s.createToken(&kmsg.CreateDelegationTokenRequest{OwnerPrincipalType: new("User"), OwnerPrincipalName: new("bob"), MaxLifetimeMillis: 600_000})
	adminEqual(s, "the owner and the requester", []string{token.PrincipalName, token.TokenRequesterPrincipalName}, []string{"bob", "alice"})
	adminEqual(s, "the expiry", token.ExpiryTimestamp-token.IssueTimestamp, 600_000)
	adminEqual(s, "it is listed under its requester", s.describeToken(token.TokenID, "alice") != nil, true)
	adminEqual(s, "the owner's renewal", s.as("bob").renewToken(token.HMAC, -1).ExpiryTimestamp, token.MaxTimestamp)
	s.wantCode("the requester's renewal", s.renewToken(token.HMAC, -1).ErrorCode, kerr.DelegationTokenOwnerMismatch)
}
