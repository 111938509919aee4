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
		{variable: "KAFKA_HTTP_LISTENER_OPTIONAL=false", listener: "127.0.0.1:9644", optional: "false"},
		{variable: inContainer, listener: "0.0.0.0:9644", optional: "true"},
		{variable: inContainer, flag: ":1", listener: ":1"},
		{variable: inContainer, file: file},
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

func TestAContainersDefaultsYieldToItsUsersListeners(t *testing.T) {
	const open, closed = "0.0.0.0:9644", "127.0.0.1:9644"
	for _, c := range []struct{ listen, variable, listeners, advertised, http string }{
		{listeners: "PLAINTEXT://:9092,CONTAINERS://:19092", advertised: "PLAINTEXT://127.0.0.1:9092", http: open},
		{listen: "0.0.0.0:9093", listeners: "PLAINTEXT://0.0.0.0:9093", http: open},
		{listen: "127.0.0.1:9093", listeners: "PLAINTEXT://127.0.0.1:9093", http: closed},
		{variable: "KAFKA_LISTENERS=A://Localhost:1, B://[::1]:2", listeners: "A://Localhost:1, B://[::1]:2", http: closed},
		{variable: "KAFKA_LISTENERS=A://localhost:1,B://:2", listeners: "A://localhost:1,B://:2", http: open},
		{variable: "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:1", listeners: "PLAINTEXT://0.0.0.0:1", advertised: "PLAINTEXT://localhost:1", http: open},
	} {
		got, err := serveFlags{listen: c.listen}.settings("", []string{inContainer, c.variable})
		if err != nil || got["listeners"] != c.listeners || got["advertised.listeners"] != c.advertised || got["http.listener"] != c.http {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}
