package controller

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
)

// fill applies count records without the checks of a request.
func (c *cluster) fill(count int, record func(name string) metadata.Record) {
	records := make([]metadata.Record, count)
	for i := range records {
		records[i] = record(fmt.Sprintf("%06d", i))
	}
	c.apply(records)
}

func aclCreation(name string) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, ResourceName: name,
		Principal: "User:a", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}
}

func aclDeletion(filters int, name *string) *kmsg.DeleteACLsRequest {
	req := &kmsg.DeleteACLsRequest{}
	for range filters {
		req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{ResourceType: 1, ResourcePatternType: 1, ResourceName: name, Operation: 1, PermissionType: 1})
	}
	return req
}

func upsertion(user string) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: metadata.ScramSHA256, Iterations: 4096, Salt: []byte("s"), SaltedPassword: []byte("p")},
	}}
}

func quotaChange(entityType, name, key string, value float64) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []quotaEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: entityType, Name: &name}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: value}},
	}}}
}

func TestAFullSetTakesNothingNewButCanStillChange(t *testing.T) {
	t.Parallel()
	byteRate := func(user string) kmsg.Request { return quotaChange("user", user, metadata.ProducerByteRate, 2) }
	for name, set := range map[string]struct {
		limit   int
		record  func(name string) metadata.Record
		request func(name string) kmsg.Request
	}{
		"ACLs": {maxACLs, func(name string) metadata.Record { return metadata.ACLRecord{ACL: metadata.ACL{Name: name}} },
			func(name string) kmsg.Request { return aclCreation(name) }},
		"users": {maxScramCredentials, func(name string) metadata.Record { return metadata.ScramRecord{ID: metadata.ScramID{User: name}} },
			func(name string) kmsg.Request { return upsertion(name) }},
		"quotas": {maxQuotaEntities, func(name string) metadata.Record {
			return metadata.QuotaRecord{Entity: metadata.QuotaEntity{User: metadata.QuotaNameOf(&name)}, Values: map[string]float64{"k": 1}}
		}, byteRate},
		"groups": {maxConfiguredGroups, func(name string) metadata.Record {
			return metadata.GroupConfigRecord{Group: name, Configs: map[string]string{"k": "v"}}
		}, func(name string) kmsg.Request {
			return edit(kmsg.ConfigResourceTypeGroupConfig, name, opSet, "share.auto.offset.reset=earliest")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			c.refuse(set.request(strings.Repeat("x", maxNameBytes+1)), kerr.PolicyViolation)
			c.fill(set.limit-1, set.record)
			c.succeed(set.request("last"))
			c.refuse(set.request("one more"), kerr.PolicyViolation)
			c.succeed(set.request("last"))
		})
	}
}

func TestTooWideADeletionDeletesNoACL(t *testing.T) {
	c := newCluster(t, 1)
	c.fill(maxDeletedACLs+1, func(name string) metadata.Record { return metadata.ACLRecord{ACL: metadata.ACL{Name: name}} })
	c.refuse(aclDeletion(1, nil), kerr.InvalidRequest)
	if got := codes(c.do(aclDeletion(maxACLComparisons/maxDeletedACLs, new("000000")))); got[0] != kerr.PolicyViolation.Code {
		t.Errorf("too many filters gave %d", got[0])
	}
	c.succeed(aclDeletion(2, new("000000")))
	if left := c.Image.ACLs().Len(); left != maxDeletedACLs {
		t.Errorf("%d ACLs are left", left)
	}
}

func TestQuotasThatCannotBeEnforcedAreRefused(t *testing.T) {
	c := newCluster(t, 1)
	c.refuse(quotaChange("ip", "localhost", metadata.ConnectionCreationRate, 1), kerr.InvalidRequest)
	c.refuse(quotaChange("user", "a", metadata.RequestPercentage, math.NaN()), kerr.InvalidRequest)
}

func (c *cluster) createToken(requester string, millis int64) *peer.TokenResponse {
	c.t.Helper()
	return c.succeed(&peer.TokenRequest{Requester: requester, Owner: requester, Millis: millis}).(*peer.TokenResponse)
}

func TestTokenExpiresUnlessRenewedAndIsThenSwept(t *testing.T) {
	c := newCluster(t, 1, "delegation.token.expiry.time.ms=1000", "delegation.token.expiry.check.interval.ms=5000")
	if next := c.tick(); !next.IsZero() {
		t.Errorf("with no token, the controller wakes at %v", next)
	}
	start, token := c.Now, c.createToken("User:a", 1500)
	renewal := &peer.TokenRequest{Action: peer.RenewToken, Requester: "User:a", ID: token.ID}
	c.Now = start.Add(time.Second)
	if got := c.succeed(renewal).(*peer.TokenResponse).ExpiresAt - start.UnixMilli(); got != 1500 {
		t.Errorf("it was renewed until %d ms", got)
	}
	c.Now = start.Add(2 * time.Second)
	c.refuse(renewal, kerr.DelegationTokenExpired)
	c.Now = c.tick()
	if c.tick(); c.Now.Sub(start) != 5*time.Second || c.Image.TokenCount() != 0 {
		t.Errorf("after %v there are %d tokens", c.Now.Sub(start), c.Image.TokenCount())
	}
}

func TestOneRequesterCannotTakeAllTokens(t *testing.T) {
	c := newCluster(t, 1)
	fillAs := func(requester string, count int) {
		c.fill(count, func(id string) metadata.Record {
			return metadata.TokenRecord{Token: metadata.Token{ID: requester + id, Requester: requester, ExpiresAt: c.Now.UnixMilli()}}
		})
	}
	fillAs("User:a", maxTokensOfRequester)
	c.refuse(&peer.TokenRequest{Requester: "User:a"}, kerr.PolicyViolation)
	c.refuse(&peer.TokenRequest{Requester: "User:b", Renewers: make([]string, maxRenewers+1)}, kerr.PolicyViolation)
	c.createToken("User:b", 0)
	fillAs("User:c", maxTokens-c.Image.TokenCount())
	c.refuse(&peer.TokenRequest{Requester: "User:b"}, kerr.PolicyViolation)

	c.Now = c.Now.Add(time.Second) // expired tokens make room, swept or not
	c.createToken("User:a", 0)
}

func TestAFeatureWithOneLevelKeepsIt(t *testing.T) {
	c := newCluster(t, 1)
	update := func(name string, level int16, kind int8) kmsg.Request {
		return &kmsg.UpdateFeaturesRequest{Version: 2, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: name, MaxVersionLevel: level, UpgradeType: kind}}}
	}
	for _, f := range metadata.Features() {
		if f.MinLevel == f.MaxLevel {
			c.succeed(update(f.Name, f.MaxLevel, upgrade))
			c.refuse(update(f.Name, f.MaxLevel-1, unsafeDowngrade), kerr.InvalidUpdateVersion)
		}
	}
	c.refuse(update("streams.version", 1, upgrade), kerr.InvalidUpdateVersion)
}

func TestAControllerThatIsNoBrokerHasSettingsOfItsOwn(t *testing.T) {
	c := newCluster(t, 1)
	change := edit(kmsg.ConfigResourceTypeBroker, "9", kmsg.IncrementalAlterConfigOpSet, "log.retention.ms=5")
	c.refuse(change, kerr.InvalidRequest)
	c.Controllers = []peer.Member{{NodeID: 9}}
	c.succeed(change)
}
