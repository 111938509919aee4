package broker

import (
	"context"
	"path/filepath"
)

// ConnectClasspath returns the classpath of Connect, MirrorMaker 2 and ZooKeeper, from kafka/connect/pom.xml.
// The first call on a machine fetches the jars with Maven.
func ConnectClasspath(ctx context.Context) (string, error) {
	jars, err := fetched(ctx, "connect", "connect/pom.xml", func(pom, dir string) error {
		return fetchJars(ctx, pom, dir)
	})
	return filepath.Join(jars, "*"), err
}
