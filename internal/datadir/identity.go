package datadir

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// format is the version of everything that Klamm keeps in a data folder.
const format = 1

// maxClusterIDBytes keeps an identity within one disk sector, so that a crash
// leaves no hole in the middle of it.
const maxClusterIDBytes = 255

// identity says whose a folder is. Its file has one key=value a line:
//
//	format=1
//	node.id=1
//	folder.id=<16 bytes in URL-safe base64>
//	cluster.id=<id>
//
// The last line is added once the cluster is known, and nothing else changes.
type identity struct {
	nodeID    int32
	folderID  [16]byte
	clusterID string
}

var errDamaged = errors.New("has a damaged " + identityFile + " file")

func (id identity) encode() []byte {
	data := fmt.Appendf(nil, "format=%d\nnode.id=%d\nfolder.id=%s\n",
		format, id.nodeID, base64.RawURLEncoding.EncodeToString(id.folderID[:]))
	if id.clusterID != "" {
		data = fmt.Appendf(data, "cluster.id=%s\n", id.clusterID)
	}
	return data
}

// decodeIdentity returns nil for a file whose first write did not finish.
func decodeIdentity(data []byte) (*identity, error) {
	// A crash may cut a write short, or leave zeros in its place.
	text := strings.TrimRight(string(data), "\x00")
	start := fmt.Sprintf("format=%d\nnode.id=", format)
	if strings.HasPrefix(start, text) || strings.HasPrefix(text, start) && strings.Count(text, "\n") < 3 {
		return nil, nil
	}
	text = text[:strings.LastIndexByte(text, '\n')+1]
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[key] = value
	}
	version, _ := strconv.Atoi(fields["format"])
	if version > format {
		return nil, fmt.Errorf("has format %d, from a newer Klamm; this one reads format %d", version, format)
	}
	nodeID, nodeErr := strconv.ParseInt(fields["node.id"], 10, 32)
	folderID, folderErr := base64.RawURLEncoding.DecodeString(fields["folder.id"])
	if version != format || nodeErr != nil || folderErr != nil || len(folderID) != 16 {
		return nil, errDamaged
	}
	return &identity{int32(nodeID), [16]byte(folderID), fields["cluster.id"]}, nil
}

func checkClusterID(id string) error {
	if len(id) > maxClusterIDBytes || strings.ContainsAny(id, "\n\x00") || id != strings.TrimSpace(id) {
		return fmt.Errorf("cluster id %q must be one line of at most %d bytes", id, maxClusterIDBytes)
	}
	return nil
}
