package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestAuthorizerSettings(t *testing.T) {
	values := map[string]string{"super.users": " User:admin ;; User:CN=a,O=b c;", "allow.everyone.if.no.acl.found": " TRUE"}
	if n, _, err := NewNode(values); err != nil || n.Authorizer != nil {
		t.Fatalf("with no class: %v, %v", n, err)
	}
	values["authorizer.class.name"] = standardAuthorizer + " "
	n, warnings, err := NewNode(values)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	if want := (&Authorizer{SuperUsers: []string{"User:admin", "User:CN=a,O=b c"}, AllowIfNoACL: true}); !reflect.DeepEqual(n.Authorizer, want) {
		t.Errorf("got %+v, want %+v", n.Authorizer, want)
	}
	same(t, summary(find(t, n.Broker(nil, nil).DescribeBroker(), "super.users")), "null/4 read-only sensitive super.users=null/4")
	for name, bad := range map[string]string{"super.users": "admin", "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer"} {
		if _, _, err := NewNode(map[string]string{name: bad}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%s: %v", name, bad, err)
		}
	}
}
