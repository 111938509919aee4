package clients

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// compileJava compiles a class of testdata, and returns the command line that runs it.
func compileJava(t *testing.T, class string) []string {
	jars, err := broker.Classpath(t.Context())
	must(t, err)
	dir := t.TempDir()
	must(t, run(t.Context(), []string{
		"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-sourcepath", "testdata", "-cp", jars, "-d", dir, "testdata/" + class + ".java",
	}, nil, nil))
	return slices.Concat([]string{"java"}, broker.QuickJVM(), []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.io.tmpdir=" + dir,
		"-cp", dir + string(os.PathListSeparator) + jars, class,
	})
}

func java(t *testing.T, protocol groupProtocol) program {
	client := compileJava(t, "Client")
	base := func(mode string, to topic) []string {
		return slices.Concat(client, []string{mode, to.name, "bootstrap.servers=" + strings.Join(to.brokers, ",")})
	}
	return program{
		producer: func(to topic, codec codec) []string {
			return append(base("produce", to), "compression.type="+codec.String(),
				fmt.Sprint("max.request.size=", maxMessageBytes))
		},
		consumer: func(from topic, group string) []string {
			return slices.Concat(base("consume", from), protocol.memberSettings(),
				[]string{"group.id=" + group, fmt.Sprint("fetch.max.wait.ms=", fetchWait.Milliseconds())})
		},
	}
}
