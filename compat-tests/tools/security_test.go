package tools

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestACLsAreAddedListedEnforcedAndRemoved(t *testing.T) {
	settings := map[string]string{
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"allow.everyone.if.no.acl.found": "true",
	}
	onOwn(t, nil, settings, func(o *operator) {
		const rule = "--allow-principal User:alice --producer --topic pay- --resource-pattern-type prefixed"
		o.createTopic("pay-in", []int32{1})
		o.run(acls, "--add %s", rule)
		o.run(acls, "--add --allow-principal User:* --operation Describe --topic pay-in")
		o.awaitACLs("pay- PREFIXED User:alice ALLOW CREATE", "pay- PREFIXED User:alice ALLOW DESCRIBE",
			"pay- PREFIXED User:alice ALLOW WRITE", "pay-in LITERAL User:* ALLOW DESCRIBE")
		o.run(acls, "--list --topic pay-in --resource-pattern-type match").
			has("Current ACLs for resource `ResourcePattern(resourceType=TOPIC, name=pay-, patternType=PREFIXED)`:").
			has("(principal=User:alice, host=*, operation=WRITE, permissionType=ALLOW)").
			has("(principal=User:*, host=*, operation=DESCRIBE, permissionType=ALLOW)").
			hasTimes(4, "(principal=…")
		if err := o.newClient().ProduceSync(o.ctx, &kgo.Record{Topic: "pay-in"}).FirstErr(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			o.Errorf("a write by another than alice gave %v, want %v", err, kerr.TopicAuthorizationFailed)
		}

		o.run(acls, "--remove --force %s", rule)
		o.awaitACLs("pay-in LITERAL User:* ALLOW DESCRIBE")
		o.runAsIs(acls, "", o.controller()+"--remove --force --topic pay-in")
		o.awaitACLs()
		o.fill("pay-in", 1)
	})
}

// awaitACLs takes them in sorted order.
func (o *operator) awaitACLs(want ...string) {
	o.Helper()
	await(o, "the ACLs", want, func() (found []string, err error) {
		request := kmsg.DescribeACLsRequest{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}
		response, err := request.RequestWith(o.ctx, o.client)
		if err != nil {
			return nil, err
		}
		for _, r := range response.Resources {
			for _, a := range r.ACLs {
				found = append(found, fmt.Sprintf("%s %s %s %s %s", r.ResourceName, r.ResourcePatternType, a.Principal, a.PermissionType, a.Operation))
			}
		}
		slices.Sort(found)
		return found, kerr.ErrorForCode(response.ErrorCode)
	})
}

func TestConfigsOfAUser(t *testing.T) {
	onShared(t, func(o *operator) {
		const entity = "--entity-type users --entity-name alice"
		credentials := func() ([]kadm.CredInfo, error) {
			described, err := o.admin.DescribeUserSCRAMs(o.ctx)
			return described["alice"].CredInfos, err
		}
		o.run(configs, "%s --alter --add-config SCRAM-SHA-512=[iterations=8192,password=secret]", entity)
		await(o, "the credentials", []kadm.CredInfo{{Mechanism: kadm.ScramSha512, Iterations: 8192}}, credentials)
		o.run(configs, "%s --alter --add-config producer_byte_rate=1000000", entity)
		o.awaitQuotas("user", "alice", "producer_byte_rate=1000000")
		o.run(configs, "%s --describe", entity).is(
			"Quota configs for user-principal 'alice' are producer_byte_rate=1000000.0",
			"SCRAM credential configs for user-principal 'alice' are SCRAM-SHA-512=iterations=8192")
		o.run(configs, "%s --alter --delete-config SCRAM-SHA-512", entity)
		await(o, "the credentials", nil, credentials)
	})
}

func TestConfigsOfAClient(t *testing.T) {
	onShared(t, func(o *operator) {
		const entity = "--entity-type clients --entity-name batch"
		o.run(configs, "%s --alter --add-config consumer_byte_rate=2048,request_percentage=50", entity)
		o.awaitQuotas("client-id", "batch", "consumer_byte_rate=2048", "request_percentage=50")
		o.run(configs, "%s --alter --delete-config request_percentage", entity)
		o.awaitQuotas("client-id", "batch", "consumer_byte_rate=2048")
		o.run(configs, "--entity-type clients --describe").is("Quota configs for client-id 'batch' are consumer_byte_rate=2048.0")
	})
}

// awaitQuotas takes each as KEY=VALUE, in sorted order.
func (o *operator) awaitQuotas(entityType, name string, want ...string) {
	o.Helper()
	awaitOnAll(o, "the quotas of "+name, want, func(b kmsg.Requestor) (found []string, err error) {
		request := kmsg.DescribeClientQuotasRequest{Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: entityType, Match: &name}}}
		response, err := request.RequestWith(o.ctx, b)
		if err != nil {
			return nil, err
		}
		for _, entry := range response.Entries {
			for _, quota := range entry.Values {
				found = append(found, fmt.Sprintf("%s=%.0f", quota.Key, quota.Value))
			}
		}
		slices.Sort(found)
		return found, kerr.ErrorForCode(response.ErrorCode)
	})
}
