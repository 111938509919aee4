package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
)

func replaceFolder(t *testing.T, from, to string) {
	t.Helper()
	must.OK(t, os.RemoveAll(to))
	must.OK(t, os.CopyFS(to, os.DirFS(from)))
}

func TestOlderMetadataStopsTheStartAndCostsNoLog(t *testing.T) {
	t.Parallel()
	metadata, older, newer := t.TempDir(), t.TempDir(), t.TempDir()
	o := options(t, 1, map[string]string{"metadata.log.dir": metadata})
	fill := func(topic, backup string) {
		o.Settings["create.topics"] = topic
		s := start(t, o)
		produce(t, connect(t, s.Addrs()), topic, numbered(0, 5))
		must.OK(t, s.Close())
		replaceFolder(t, metadata, backup)
	}
	fill("old", older)
	fill("new", newer)
	delete(o.Settings, "create.topics")

	replaceFolder(t, older, metadata)
	// Each start adds to the metadata's log, which must not make it pass for new.
	for range 20 {
		s, err := server.Start(bounded(t), o)
		if err == nil {
			must.OK(t, s.Close())
			t.Fatal("it started")
		}
		if !strings.Contains(err.Error(), "metadata is older") {
			t.Fatal(err)
		}
	}

	replaceFolder(t, newer, metadata)
	s := start(t, o)
	expect(t, connect(t, s.Addrs(), kgo.ConsumeTopics("new")), numbered(0, 5))
	must.OK(t, s.Close())

	replaceFolder(t, older, metadata)
	must.OK(t, os.Remove(filepath.Join(o.Settings["log.dirs"], "klamm.placements")))
	s = start(t, o)
	expect(t, connect(t, s.Addrs(), kgo.ConsumeTopics("old")), numbered(0, 5))
	if must.Get(admin(t, s).ListTopics(bounded(t)))(t).Has("new") {
		t.Error("the older metadata has the newer topic")
	}
}
