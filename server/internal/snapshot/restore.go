package snapshot

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/datadir"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
)

// Commit makes a restore certain, and returns the image to form the cluster with. No
// node may run. Exchange, the start of the nodes and Founded must follow. After an
// error the folders are as they were.
func (f *Folders) Commit(s *Snapshot, legacy Legacy, firstEpoch int32) (*metadata.Image, error) {
	f.emptying.Wait()
	founding, err := s.founding(legacy.Image, firstEpoch)
	if err != nil {
		return nil, err
	}
	if err = f.prepare(founding, slices.Concat(s.logs, legacy.logs())); err == nil {
		err = disk.WriteAtomic(f.fs, f.file(foundingFile), founding.Snapshot())
	}
	if err != nil {
		// The logs may go only if the commit has gone for good.
		if f.Founded() == nil {
			err = errors.Join(err, f.removeEverywhere(incomingFolder))
		}
		return nil, err
	}
	return founding, nil
}

func (l Legacy) logs() (logs []storedLog) {
	for index, batches := range l.transactions {
		read := func(take func([]byte) error) error { return take(slices.Concat(batches...)) }
		logs = append(logs, storedLog{topic: metadata.TransactionsTopic, index: index, read: read})
	}
	return logs
}

func (f *Folders) prepare(founding *metadata.Image, logs []storedLog) error {
	for _, path := range f.paths {
		incoming := filepath.Join(path, devFolder, incomingFolder)
		if err := errors.Join(f.fs.RemoveAll(incoming), disk.MakeDir(f.fs, incoming)); err != nil {
			return err
		}
	}
	for _, n := range f.nodes {
		hosted := slices.DeleteFunc(slices.Clone(logs), func(l storedLog) bool {
			return !slices.Contains(founding.Topic(l.topic).Partition(l.index).Replicas, n.ID)
		})
		if err := f.prepareNode(n, founding, hosted); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folders) prepareNode(n *config.Node, founding *metadata.Image, logs []storedLog) (err error) {
	if len(logs) == 0 {
		return nil
	}
	settings := n.Broker(founding.ClusterConfigs(), founding.BrokerConfigs(n.ID))
	o := log.StoreOptions{FS: f.fs, Settings: func() *config.Broker { return settings }, Logger: f.logger, OnFailure: func([]log.ID) {}}
	for _, dir := range n.LogDirs {
		o.Dirs = append(o.Dirs, filepath.Join(dir, devFolder, incomingFolder))
	}
	store, err := log.OpenStore(o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	for _, stored := range logs {
		topic := founding.Topic(stored.topic)
		l := store.Log(log.ID{Topic: topic.Name, TopicID: topic.ID, Partition: stored.index}, settings.Topic(topic.Configs))
		if err = l.ResetTo(stored.start); err == nil {
			err = stored.read(func(batches []byte) error { return l.AppendReplicated(batches, math.MaxInt32) })
		}
		if err != nil {
			return fmt.Errorf("partition %s-%d: %w", topic.Name, stored.index, err)
		}
		l.CommitAll()
	}
	return nil
}

// Exchange puts the logs of a committed restore in place of the present ones. After
// an error, the nodes must not start before Open has tried again.
func (f *Folders) Exchange() error {
	for _, path := range f.paths {
		if err := f.exchangeIn(path); err != nil {
			return fmt.Errorf("data folder %q: %w; the next start completes the restore", path, err)
		}
	}
	return nil
}

func (f *Folders) exchangeIn(path string) error {
	dev := filepath.Join(path, devFolder)
	incoming, arriving, trash := filepath.Join(dev, incomingFolder), filepath.Join(dev, arrivingFolder), filepath.Join(dev, trashFolder)
	entries, err := f.fs.ReadDir(dev)
	if err != nil {
		return err
	}
	switch {
	case slices.Contains(entries, disk.Entry{Name: incomingFolder, IsDir: true}):
		if err := errors.Join(f.fs.RemoveAll(trash), f.fs.MkdirAll(trash)); err != nil {
			return err
		}
		if err := f.moveContents(path, trash); err != nil {
			return err
		}
		if err := errors.Join(f.fs.Rename(incoming, arriving), f.fs.SyncDir(dev)); err != nil {
			return err
		}
	case !slices.Contains(entries, disk.Entry{Name: arrivingFolder, IsDir: true}):
		return nil
	}
	if err := f.moveContents(arriving, path); err != nil {
		return err
	}
	return f.fs.RemoveAll(arriving)
}

func (f *Folders) moveContents(from, to string) error {
	names, err := datadir.Contents(f.fs, from)
	if err != nil || len(names) == 0 {
		return err
	}
	for _, name := range names {
		if err := f.fs.Rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return errors.Join(f.fs.SyncDir(to), f.fs.SyncDir(from))
}

// Founded ends a restore, whose image is now in the metadata log.
func (f *Folders) Founded() error {
	if err := f.fs.RemoveAll(f.file(foundingFile)); err != nil {
		return err
	}
	f.emptying.Go(func() {
		if err := f.removeEverywhere(trashFolder); err != nil {
			f.logger.Warn("cannot remove the logs from before a reset or restore", "error", err)
		}
	})
	return f.fs.SyncDir(f.file(""))
}
