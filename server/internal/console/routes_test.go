package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestTopicIsCreatedChangedAndDeleted(t *testing.T) {
	s := start(t, 1, nil)
	s.want("GET topics", "", http.StatusOK, "[]")
	s.want("POST topics", `{"name":"t","partitions":2,"configs":{"cleanup.policy":"compact"}}`, http.StatusOK)
	s.want("POST produce", `{"topic":"t","key":"k","value":"v"}`, http.StatusOK)
	s.want("GET topics", "", http.StatusOK, `"name":"t","internal":false,"partitions":2,"replicas":1,"under_replicated":0,"offline":0,"messages":1,"bytes":70}`)
	s.want("GET topic?name=t", "", http.StatusOK, `"leader":1,"replicas":[1],"isr":[1],"start":0,"end":1,"bytes":70`)
	s.want("GET configs?topic=t", "", http.StatusOK, `{"name":"cleanup.policy","value":"compact","source":"topic"}`)
	s.want("PUT config", `{"topic":"t","name":"cleanup.policy","value":null}`, http.StatusOK)
	s.want("GET configs?topic=t", "", http.StatusOK, `{"name":"cleanup.policy","value":"delete","source":"default"}`)
	s.want("DELETE topic?name=t", "", http.StatusOK)
	s.want("GET topic?name=t", "", http.StatusNotFound, "no such topic")
}

func TestGroupWithAnyNameIsDescribedAndDeleted(t *testing.T) {
	s := start(t, 1, nil)
	s.createTopic("t", 1)
	s.want("POST produce", `{"topic":"t","value":"v"}`, http.StatusOK)
	const name = "../a b?c=d#é%2F+"
	var offsets kadm.Offsets
	offsets.AddOffset("t", 0, 0, -1)
	must.OK(t, kadm.NewClient(s.client()).CommitAllOffsets(s.context(), name, offsets))
	group := "group?name=" + url.QueryEscape(name)
	s.want("GET groups", "", http.StatusOK, name, `"members":0,"topics":["t"],"lag":1`)
	s.want("GET "+group, "", http.StatusOK, `"offset":0,"end":1,"lag":1`)
	s.want("DELETE "+group, "", http.StatusOK)
	s.want("GET "+group, "", http.StatusNotFound)
	s.want("DELETE "+group, "", http.StatusNotFound)
}

func TestQuotaIsSetAndRemoved(t *testing.T) {
	s := start(t, 1, nil)
	const quota = `{"entity":{"client-id":null,"user":"a"},"key":"producer_byte_rate","value":`
	s.want("PUT quotas", quota+"1000}", http.StatusOK)
	s.want("GET quotas", "", http.StatusOK, "["+quota+"1000}]")
	s.want("PUT quotas", quota+"null}", http.StatusOK)
	s.want("GET quotas", "", http.StatusOK, "[]")
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	s := start(t, 1, nil)
	s.createTopic("t", 1)
	s.want("GET acls", "", http.StatusOK, `"enabled":false`)
	for _, c := range []struct {
		route, body string
		status      int
		cause       string
	}{
		{"POST topics", `{"name":"t"}`, http.StatusConflict, "TOPIC_ALREADY_EXISTS"},
		{"POST topics", `{"name":"a b"}`, http.StatusBadRequest, "INVALID_TOPIC"},
		{"POST topics", `{"name":"u","replicas":2}`, http.StatusBadRequest, "INVALID_REPLICATION_FACTOR"},
		{"DELETE topic?name=u", "", http.StatusNotFound, "UNKNOWN_TOPIC"},
		{"GET configs?topic=u", "", http.StatusNotFound, "no such topic"},
		{"PUT config", `{"topic":"t","name":"retention.ms","value":"soon"}`, http.StatusBadRequest, "retention.ms"},
		{"POST produce", `{"topic":"u","value":""}`, http.StatusNotFound, "no such topic"},
		{"POST produce", `{"topic":"t","partition":1,"value":""}`, http.StatusNotFound, "no partition 1"},
		{"POST produce", `{"topic":"t"}`, http.StatusBadRequest, "is missing"},
		{"POST produce", `{"topic":"t","value":"` + strings.Repeat("x", 2<<20) + `"}`, http.StatusBadRequest, "MESSAGE_TOO_LARGE"},
		{"POST messages", `{"topic":"t","from":"middle"}`, http.StatusBadRequest, "newest"},
		{"POST messages", `{"topic":"t","from":"time","at":"-1"}`, http.StatusBadRequest, "negative"},
		{"GET message?topic=t&partition=0&offset=x", "", http.StatusBadRequest, "whole numbers"},
		{"GET message?topic=t&partition=0&offset=5", "", http.StatusNotFound, "no message at offset 5"},
		{"PUT quotas", `{"entity":{"user":"a"},"key":"speed","value":1}`, http.StatusBadRequest, "speed"},
		{"DELETE acls", `{"permission":"ANY","operation":"ANY","resource_type":"ANY","pattern":"ANY"}`, http.StatusBadRequest, "needs one"},
	} {
		s.want(c.route, c.body, c.status, c.cause)
	}
}

func TestUserCanDoOnlyWhatACLsAllow(t *testing.T) {
	admin := start(t, 1, map[string]string{
		"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "inter.broker.listener.name": "SASL_PLAINTEXT",
		"sasl.enabled.mechanisms": "PLAIN", "sasl.mechanism.inter.broker.protocol": "PLAIN",
		"listener.name.sasl_plaintext.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required user_admin="admin" user_guest="guest";`,
		"authorizer.class.name":                               "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:admin",
	})
	admin.want("GET topics", "", http.StatusUnauthorized)
	guest := admin
	admin.user, guest.user = "admin", "guest"
	const acl = `{"principal":"User:guest","permission":"ALLOW","operation":"DESCRIBE","resource_type":"TOPIC","resource_name":"t","pattern":"LITERAL","host":"*"}`
	admin.want("POST acls", acl, http.StatusOK)
	admin.want("GET acls", "", http.StatusOK, acl)
	admin.want("POST topics", `{"name":"t"}`, http.StatusOK)
	admin.want("POST topics", `{"name":"secret"}`, http.StatusOK)
	admin.want("POST produce", `{"topic":"t","value":"secret"}`, http.StatusOK)

	for _, route := range []string{"GET topics", "GET topic?name=t", "GET health", "GET groups", "GET transactions"} {
		if answer := guest.want(route, "", http.StatusOK); strings.Contains(answer, "secret") {
			t.Errorf("%s shows a forbidden topic: %s", route, answer)
		}
	}
	admin.want("GET doctor", "", http.StatusOK, `"findings":[]`) // Looking has caused no denial.
	for _, c := range [][3]string{
		{"GET topic?name=secret", "", "Describe on this topic"},
		{"POST topics", `{"name":"u"}`, "Create on this topic"},
		{"DELETE topic?name=t", "", "Delete on this topic"},
		{"GET configs?topic=t", "", "DescribeConfigs on this topic"},
		{"PUT config", `{"topic":"t","name":"retention.ms","value":"1"}`, "AlterConfigs on this topic"},
		{"POST messages", `{"topic":"t","from":"newest"}`, "Read on this topic"},
		{"GET message?topic=t&partition=0&offset=0", "", "Read on this topic"},
		{"POST produce", `{"topic":"t","value":""}`, "Write on this topic"},
		{"GET group?name=g", "", "Describe on this group"},
		{"DELETE group?name=g", "", "Delete on this group"},
		{"GET acls", "", "Describe on the cluster"},
		{"POST acls", acl, "Alter on the cluster"},
		{"DELETE acls", acl, "Alter on the cluster"},
		{"GET quotas", "", "DescribeConfigs on the cluster"},
		{"PUT quotas", `{"entity":{"user":"guest"},"key":"producer_byte_rate","value":null}`, "AlterConfigs on the cluster"},
	} {
		guest.want(c[0], c[1], http.StatusForbidden, "User:guest needs an ACL that allows "+c[2])
	}
	admin.want("GET doctor", "", http.StatusOK, "missing-acl", "secret")
	admin.want("DELETE acls", acl, http.StatusOK)
	guest.want("GET topics", "", http.StatusOK, "[]")
}
