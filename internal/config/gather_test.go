package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustGather(t *testing.T, file, environ, overrides string) map[string]string {
	t.Helper()
	values, err := Gather(file, strings.Fields(environ), pairs(overrides))
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "node.id=1\n# note\nnode.id=2\nlog.dirs=/données/${x},\\\n  /b\nbroker.rack=r1\n"
	for name, content := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":             "\ufeff" + clean,
		"trailing spaces": strings.ReplaceAll(clean, "\n", " \t\r\n"),
		"colons":          strings.ReplaceAll(clean, "=", " : "),
		"upper case":      strings.ReplaceAll(clean, "node.id", "Node.ID"),
		"escapes":         strings.ReplaceAll(clean, "é", `\u00e9`),
		"Latin-1 comment": strings.ReplaceAll(clean, "note", "r\xe9glage"),
		"no last newline": strings.TrimSpace(clean),
	} {
		t.Run(name, func(t *testing.T) {
			same(t, mustGather(t, saved(t, content), "", ""), pairs("node.id=2 log.dirs=/données/${x},/b broker.rack=r1"))
		})
	}
}

func TestAFileThatCannotBeReadAsMeantIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"a=1\nlog.dirs=/donn\xe9es":         "line 2 is not UTF-8",
		"a\x00=\x001\x00":                   "line 1 is not UTF-8",
		`log.dirs=C:\users`:                 "invalid unicode literal",
		"node.id=1\nNODE.ID=2":              "two spellings",
		strings.Repeat("#", maxFileBytes+1): "larger than",
	} {
		_, err := Gather(saved(t, content), nil, nil)
		failsWith(t, err, want)
	}
	_, err := Gather(filepath.Join(t.TempDir(), "absent"), nil, nil)
	failsWith(t, err, "absent")
}

func TestVariablesFollowTheImagesRules(t *testing.T) {
	got := mustGather(t, "", `KAFKA_NODE_ID=3 KAFKA_A_B__C___D=x KAFKA_CFG_NUM_PARTITIONS=4 KAFKA_CFG_NODE_ID=3
		KAFKA_CFG_LISTENER_NAME_SASL_SSL_X=y CLUSTER_ID=c KAFKA_CREATE_TOPICS=t:1:1 KAFKA_BROKER_RACK=
		KAFKA_SASL_KERBEROS_SERVICE_NAME=k PATH=/bin KAFKA_HEAP_OPTS=-Xmx1g KAFKA_OPTS=x KAFKA_HOME=/k KAFKA_JMX_PORT=1
		KAFKA_LOG4J_LOGGERS=x KAFKA_VERSION=4 KAFKA_PORT=tcp://h:9092 KAFKA_PORT_9092_TCP=tcp://h:9092
		KAFKA_PORT_9092_TCP_PORT=9092 KAFKA_PORT_9092_TCP_ADDR=h KAFKA_SERVICE_HOST=h KAFKA_SERVICE_PORT=9092
		KAFKA_SERVICE_PORT_CLIENT=9092 KAFKA_UI_SERVICE_HOST=h KAFKA_UI_PORT=tcp://h:80`, "")
	same(t, got, pairs(`node.id=3 a.b_c-d=x num.partitions=4 listener.name.sasl_ssl.x=y cluster.id=c
		create.topics=t:1:1 sasl.kerberos.service.name=k`))

	_, err := Gather("", []string{"KAFKA_NODE_ID=1", "KAFKA_CFG_NODE_ID=2"}, nil)
	failsWith(t, err, `"KAFKA_NODE_ID" and "KAFKA_CFG_NODE_ID"`)
}

func TestMissingListenersFollowTheAdvertisedVariable(t *testing.T) {
	const environ = "KAFKA_ADVERTISED_LISTENERS=IN://kafka:29092,OUT://localhost:9092"
	same(t, mustGather(t, "", environ, "")["listeners"], "IN://0.0.0.0:29092,OUT://0.0.0.0:9092")
	same(t, mustGather(t, saved(t, "listeners=IN://:1"), environ, "")["listeners"], "IN://:1")
}

func TestAStrongerSourceWinsUnderAnyAlias(t *testing.T) {
	file := saved(t, "log.dirs=file\nnode.id=1\nlog.retention.ms=1\nnum.partitions=1\nbroker.rack=file\nfetch.max.bytes=1")
	got := mustGather(t, file,
		"KAFKA_BROKER_ID=2 KAFKA_LOG_RETENTION_MINUTES=2 KAFKA_NUM_PARTITIONS=2 KAFKA_BROKER_RACK=variable",
		"log.dir=flag log.retention.hours=3 num.partitions=3")
	same(t, got, pairs("log.dir=flag broker.id=2 log.retention.hours=3 num.partitions=3 broker.rack=variable fetch.max.bytes=1"))
}

func TestAMangledFolderIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		`log.dirs="/data"`:         "quotes",
		`log.dirs=/a,'/b'`:         "quotes",
		`log.dir=C:\temp`:          "backslash",
		`metadata.log.dir=D:\raft`: "backslash",
	} {
		_, _, err := NewNode(mustGather(t, saved(t, content), "", ""))
		failsWith(t, err, want)
	}
}
