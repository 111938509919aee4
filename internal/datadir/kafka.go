package datadir

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/klamm-broker/klamm/internal/disk"
)

// kafkaFile marks a folder of Apache Kafka's. Klamm writes one too, for
// `kafka-metadata-quorum add-controller` to read the folder's id from. Its
// node.id is one that no node can have, so Kafka refuses to start on the folder.
const (
	kafkaFile    = "meta.properties"
	kafkaHeading = "# Written by Klamm for Kafka's tools."
)

// readKafkaFile refuses a folder in which Kafka wrote the file.
func (f *folder) readKafkaFile() error {
	f.kafkaText = ""
	if !f.holds(kafkaFile) {
		return nil
	}
	data, err := disk.ReadFile(f.fs, f.file(kafkaFile))
	if err != nil {
		return err
	}
	f.kafkaText = string(data)
	torn := f.holds(identityFile) && strings.HasPrefix(kafkaHeading, strings.TrimRight(f.kafkaText, "\x00"))
	if !torn && !strings.HasPrefix(f.kafkaText, kafkaHeading) {
		return refuse("is Apache Kafka's, by its %s, and Klamm cannot take it over; use an empty folder", kafkaFile)
	}
	return nil
}

// writeKafkaFile needs no sync, as each start mends what a crash has left.
func (f *folder) writeKafkaFile() error {
	text := fmt.Sprintf("%s\nversion=1\nnode.id=-2\ncluster.id=klamm\ndirectory.id=%s\n",
		kafkaHeading, base64.RawURLEncoding.EncodeToString(f.identity.folderID[:]))
	if text == f.kafkaText {
		return nil
	}
	return disk.WriteFile(f.fs, f.file(kafkaFile), []byte(text))
}
