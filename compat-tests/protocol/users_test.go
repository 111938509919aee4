package protocol

import (
	"cmp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	upsertion      = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	userDeletion   = kmsg.AlterUserSCRAMCredentialsRequestDeletion
	credentialInfo = kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo
)

func credential(user string, mechanism int8, iterations int32) upsertion {
	return upsertion{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: []byte("salt"), SaltedPassword: []byte("secret")}
}

func (c *client) alterUser(deletions []userDeletion, upsertions ...upsertion) int16 {
	c.Helper()
	return only(c, call(c, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: deletions, Upsertions: upsertions}).Results).ErrorCode
}

func (c *client) describeUsers(users ...string) []kmsg.DescribeUserSCRAMCredentialsResponseResult {
	c.Helper()
	req := &kmsg.DescribeUserSCRAMCredentialsRequest{}
	for _, user := range users {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: user})
	}
	resp := call(c, req)
	c.mustSucceed("DescribeUserScramCredentials", resp.ErrorCode)
	return resp.Results
}

func TestScramCredentialsAreKeptForEachMechanism(t *testing.T) {
	standard.run(t, func(c *client) {
		user := freshName()
		waitFor := func(count int) kmsg.DescribeUserSCRAMCredentialsResponseResult {
			c.eventually("the credentials", func() bool { return len(only(c, c.describeUsers(user)).CredentialInfos) == count })
			return only(c, c.describeUsers(user))
		}
		for _, u := range []upsertion{credential(user, 1, 5000), credential(user, 1, 4096), credential(user, 2, 16384)} {
			c.mustSucceed("an upsertion", c.alterUser(nil, u))
		}
		infos := waitFor(2).CredentialInfos
		slices.SortFunc(infos, func(a, b credentialInfo) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
		equal(c, "credentials", infos, []credentialInfo{{Mechanism: 1, Iterations: 4096}, {Mechanism: 2, Iterations: 16384}})
		others := func(r kmsg.DescribeUserSCRAMCredentialsResponseResult) bool { return r.User != user }
		equal(c, "credentials among all users'", len(only(c, slices.DeleteFunc(c.describeUsers(), others)).CredentialInfos), 2)
		c.wantCode("one user twice", only(c, c.describeUsers(user, user)).ErrorCode, kerr.DuplicateResource)

		c.wantCode("a deletion and an upsertion", c.alterUser([]userDeletion{{Name: user, Mechanism: 1}}, credential(user, 2, 4096)), kerr.DuplicateResource)
		for _, mechanism := range []int8{1, 2} {
			c.mustSucceed("a deletion", c.alterUser([]userDeletion{{Name: user, Mechanism: mechanism}}))
		}
		c.wantCode("a deleted user", waitFor(0).ErrorCode, kerr.ResourceNotFound)
	})
}

func TestBadScramCredentialIsRefused(t *testing.T) {
	standard.run(t, func(c *client) {
		user := freshName()
		c.wantCode("no name", c.alterUser(nil, credential("", 1, 4096)), kerr.UnacceptableCredential)
		c.wantCode("an unknown mechanism", c.alterUser(nil, credential(user, 3, 4096)), kerr.UnsupportedSaslMechanism)
		c.wantCode("few iterations", c.alterUser(nil, credential(user, 1, 4095)), kerr.UnacceptableCredential)
		c.wantCode("many iterations", c.alterUser(nil, credential(user, 2, 16385)), kerr.UnacceptableCredential)
		c.wantCode("no password", c.alterUser(nil, upsertion{Name: user, Mechanism: 1, Iterations: 4096}), kerr.UnknownServerError)
		c.wantCode("both mechanisms at once", c.alterUser(nil, credential(user, 1, 4096), credential(user, 2, 4096)), kerr.DuplicateResource)
		c.wantCode("a deletion after all those", c.alterUser([]userDeletion{{Name: user, Mechanism: 1}}), kerr.ResourceNotFound)
	})
}

func TestACLRequestsSayThatThereIsNoAuthorizer(t *testing.T) {
	standard.run(t, func(c *client) {
		c.eachVersion(kmsg.CreateACLs, func(c *client, version int16) {
			describe := &kmsg.DescribeACLsRequest{Version: version, ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}
			c.wantCode("DescribeAcls", call(c, describe).ErrorCode, kerr.SecurityDisabled)
			create := &kmsg.CreateACLsRequest{Version: version, Creations: []kmsg.CreateACLsRequestCreation{
				{ResourceType: 2, ResourceName: "t", ResourcePatternType: 3, Principal: "User:a", Host: "*", Operation: 3, PermissionType: 3},
			}}
			c.wantCode("CreateAcls", only(c, call(c, create).Results).ErrorCode, kerr.SecurityDisabled)
			remove := &kmsg.DeleteACLsRequest{Version: version, Filters: []kmsg.DeleteACLsRequestFilter{
				{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1},
			}}
			c.wantCode("DeleteAcls", only(c, call(c, remove).Results).ErrorCode, kerr.SecurityDisabled)

			describe.Operation = kmsg.ACLOperationUnknown
			c.write(c.frame(describe))
			c.wantClosed()
		})
	})
}

func TestTokenRequestsAreRefusedWithoutALogin(t *testing.T) {
	standard.run(t, func(c *client) {
		refused := kerr.DelegationTokenRequestNotAllowed.Code
		c.eachVersion(kmsg.CreateDelegationToken, func(c *client, version int16) {
			equal(c, "a creation", call(c, &kmsg.CreateDelegationTokenRequest{Version: version}), &kmsg.CreateDelegationTokenResponse{
				Version: version, ErrorCode: refused, PrincipalType: "User", PrincipalName: "ANONYMOUS",
				TokenRequesterPrincipalType: since(version, 3, "User", ""), TokenRequesterPrincipalName: since(version, 3, "ANONYMOUS", ""),
				IssueTimestamp: -1, ExpiryTimestamp: -1, MaxTimestamp: -1,
			})
			equal(c, "a description", call(c, &kmsg.DescribeDelegationTokenRequest{Version: version}).ErrorCode, refused)
		})
		c.eachVersion(kmsg.RenewDelegationToken, func(c *client, version int16) {
			equal(c, "a renewal", call(c, &kmsg.RenewDelegationTokenRequest{Version: version}),
				&kmsg.RenewDelegationTokenResponse{Version: version, ErrorCode: refused, ExpiryTimestamp: -1})
			equal(c, "an expiry", call(c, &kmsg.ExpireDelegationTokenRequest{Version: version}),
				&kmsg.ExpireDelegationTokenResponse{Version: version, ErrorCode: refused, ExpiryTimestamp: -1})
		})
	})
}
