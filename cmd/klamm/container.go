package main

import (
	"maps"
	"net"
	"slices"
	"strings"
)

// inContainer is set by the image. Variables for the listeners themselves would clash with a
// user's own, of which there is often only one.
const inContainer = "KLAMM_IN_CONTAINER=true"

// useContainerDefaults opens the node to its host and to other containers, unless settings say
// where to listen. The host's clients are sent to the published port, and the others to the
// address that they reached.
func useContainerDefaults(settings map[string]string) {
	given := func(key string) bool { _, ok := settings[key]; return ok }
	// On the host's network, the console must not open what the listeners keep closed.
	if !onlyOnLoopback(settings["listeners"]) {
		suggestHTTP(settings, "0.0.0.0:9644")
	}
	listeners := map[string]string{
		"listeners":                      "PLAINTEXT://:9092,CONTAINERS://:19092",
		"advertised.listeners":           "PLAINTEXT://127.0.0.1:9092",
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTAINERS:PLAINTEXT",
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(listeners)), given) {
		maps.Copy(settings, listeners)
	}
}

func onlyOnLoopback(listeners string) bool {
	for listener := range strings.SplitSeq(listeners, ",") {
		_, addr, _ := strings.Cut(listener, "://")
		host, _, _ := net.SplitHostPort(addr) // The start reports a bad one.
		if !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			return false
		}
	}
	return true
}
