package config

import (
	"strings"
	"testing"
)

func TestHTTPListenerIsReadAsPeopleWriteIt(t *testing.T) {
	for given, want := range map[string]string{
		"": "", " OFF ": "", ":9644": ":9644", "[::1]:0 ": "[::1]:0", "http://Host:80/": "host:80", "HTTPS://host:443": "TLS host:443",
	} {
		n, _, err := NewNode(map[string]string{"http.listener": given})
		if err != nil {
			t.Fatal(err)
		}
		var got string
		if n.HTTP != nil {
			if got = n.HTTP.Addr; n.HTTP.TLS {
				got = "TLS " + got
			}
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", given, got, want)
		}
	}
}

func TestBadHTTPSettingsAreNamed(t *testing.T) {
	for _, setting := range []string{
		"http.listener=9644", "http.listener=host:70000", "http.listener=ftp://host:1", "http.listener=host:1/console",
		"http.allowed.hosts=*", "http.allowed.hosts=https://host", "http.allowed.hosts=host:80", "http.client.listener.name=NONE",
	} {
		key, value, _ := strings.Cut(setting, "=")
		settings := map[string]string{"http.listener": ":0"}
		settings[key] = value
		if _, _, err := NewNode(settings); err == nil || !strings.HasPrefix(err.Error(), key+"=") {
			t.Errorf("%s gave %v", setting, err)
		}
	}
}
