package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// compileJava returns the command line that runs a class of testdata with Kafka 4.4's jars.
func compileJava(t *testing.T, class string) launcher {
	jars, err := broker.Classpath(t.Context())
	must.OK(t, err)
	return append(javaWith(t, jars, "Client", "Count", "Worker"), class)
}

// javaWith returns a command line that lacks only the main class. It builds the classes once for all tests.
func javaWith(t *testing.T, jars string, classes ...string) launcher {
	if shared.java[jars] == nil {
		dir := filepath.Join(shared.dir, fmt.Sprint("java-", len(shared.java)))
		must.OK(t, os.Mkdir(dir, 0o750))
		flags := []string{
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.io.tmpdir=" + dir,
			"-cp", jars + string(os.PathListSeparator) + buildJar(t, dir, jars, classes),
		}
		// A transaction loads the classes of both producer and consumer.
		scratch := createTopic(t, shape{broker.Klamm, 1}.cluster(t), filepath.Base(dir), 1)
		archive, err := broker.ArchiveClasses(expect.Within(t, patience), filepath.Join(dir, "archive"),
			strings.NewReader(fmt.Sprintf("write %[1]s %[1]s 0 value\ncommit\n", scratch.name)),
			launcher(append(flags, "Client")).line("transact", scratch, "transactional.id="+scratch.name)...)
		must.OK(t, err)
		shared.java[jars] = slices.Concat([]string{"java", archive}, broker.QuickJVM(), flags)
	}
	return slices.Clone(shared.java[jars])
}

func buildJar(t *testing.T, dir, jars string, classes []string) string {
	compiled, jar := filepath.Join(dir, "classes"), filepath.Join(dir, "testdata.jar")
	javac := []string{"javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-sourcepath", "testdata", "-cp", jars, "-d", compiled}
	must.OK(t, run(t.Context(), append(javac, each(classes, func(class string) string { return "testdata/" + class + ".java" })...), nil, nil))
	must.OK(t, run(t.Context(), []string{"jar", "--create", "--file", jar, "-C", compiled, "."}, nil, nil))
	return jar
}

func java(t *testing.T, protocol groupProtocol) program {
	return javaLike(compileJava(t, "Client"), protocol)
}

func java2(t *testing.T) program {
	jars, err := broker.Java2Classpath(t.Context())
	must.OK(t, err)
	return javaLike(append(javaWith(t, jars, "Client"), "Client"), classicProtocol, "enable.idempotence=true")
}
