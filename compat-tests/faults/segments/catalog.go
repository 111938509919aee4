package segments

import (
	"fmt"
	"path/filepath"
	"strings"
)

// marks are what a data folder's catalog says of one log.
type marks struct {
	start         int64
	recoveryPoint point
}

// readCatalog returns the marks by partition name.
func readCatalog(dataDir string) (map[string]marks, error) {
	data, err := readIfPresent(filepath.Join(dataDir, "logs.catalog"))
	logs := map[string]marks{}
	for line := range strings.Lines(string(data)) {
		var topic, partition, ignored string
		var m marks
		// The topic id, creation time and high watermark are of no use here.
		if _, err := fmt.Sscanf(line, "%s %s %s here %s %d %s %d %d ",
			&topic, &partition, &ignored, &ignored, &m.start, &ignored, &m.recoveryPoint.base, &m.recoveryPoint.position); err == nil {
			logs[topic+"-"+partition] = m
		}
	}
	return logs, err
}
