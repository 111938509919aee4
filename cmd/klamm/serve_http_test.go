package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestHTTPIsOnByDefaultOnlyWithoutAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ file, flag, variable, listener, optional string }{
		{listener: "127.0.0.1:9644", optional: "true"},
		{file: file},
		{file: file, flag: ":1", listener: ":1"},
		{flag: "127.0.0.1:9644", listener: "127.0.0.1:9644"},
		{flag: "off", variable: "KAFKA_HTTP_LISTENER=:2", listener: "off"},
		{variable: "KAFKA_HTTP_LISTENER=:2", listener: ":2"},
	} {
		settings, err := serveFlags{http: c.flag}.settings(c.file, []string{c.variable})
		if err != nil {
			t.Fatal(err)
		}
		if listener, optional := settings["http.listener"], settings["http.listener.optional"]; listener != c.listener || optional != c.optional {
			t.Errorf("%+v: got %q and optional %q", c, listener, optional)
		}
	}
}
