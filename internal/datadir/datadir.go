// Package datadir owns the identity and the lock of a node's data folders. Each
// folder records its format, its node, its cluster and a random id of its own,
// and between runs whether the last one ended cleanly.
//
// Set.mu is the only lock.
package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/klamm-broker/klamm/internal/disk"
)

// Set is a node's data folders, locked. It is safe for concurrent use.
type Set struct {
	folders    []*folder
	cleanEpoch int64

	mu        sync.Mutex
	clusterID string
	closed    bool
}

// Open locks the folders, and makes those that are new. clusterID is "" if none
// is configured; one that is, is stored only once SetClusterID confirms it.
//
// A folder that is locked or not this node's is an error, found before any
// folder is changed. One that cannot be read or made is only marked as Failed,
// unless that leaves none.
func Open(fs disk.FS, paths []string, nodeID int32, clusterID string) (*Set, error) {
	if len(paths) == 0 {
		return nil, errors.New("no data folder is given")
	}
	if err := checkClusterID(clusterID); err != nil {
		return nil, err
	}
	s := &Set{clusterID: clusterID}
	for _, path := range paths {
		if s.folder(path) == nil {
			s.folders = append(s.folders, &folder{fs: fs, path: filepath.Clean(path)})
		}
	}
	inspect := func(f *folder) error {
		if err := f.inspect(); err != nil {
			return err
		}
		return s.checkOwner(f, nodeID)
	}
	claim := func(f *folder) error { return f.claim(nodeID) }
	// The second look sees what another process did before the locks were held.
	for _, step := range []func(*folder) error{inspect, (*folder).lockIfUsed, (*folder).makeAndLock, inspect, claim} {
		if err := s.forEachWorking(step); err != nil {
			return nil, errors.Join(err, s.Close(-1))
		}
	}
	s.cleanEpoch = s.folders[0].cleanEpoch
	for _, f := range s.folders {
		if f.failure != nil || f.cleanEpoch != s.cleanEpoch {
			s.cleanEpoch = -1
		}
	}
	return s, nil
}

func (s *Set) forEachWorking(step func(*folder) error) error {
	working := 0
	for _, f := range s.folders {
		if f.failure != nil {
			continue
		}
		switch err := step(f); {
		case err == nil:
			working++
		case errors.As(err, new(refusal)) || disk.IsExhausted(err):
			return f.explain(err)
		default:
			f.failure = f.explain(err)
		}
	}
	if working == 0 {
		return s.folders[0].failure
	}
	return nil
}

// checkOwner also learns the cluster id from the first folder that has one.
func (s *Set) checkOwner(f *folder, nodeID int32) error {
	id := f.identity
	if id == nil {
		return nil
	}
	if id.nodeID != nodeID {
		return refuse("belongs to node %d, but node.id is %d", id.nodeID, nodeID)
	}
	s.clusterID = cmp.Or(s.clusterID, id.clusterID)
	if id.clusterID != "" && id.clusterID != s.clusterID {
		return refuse("belongs to cluster %q, but this node's is %q", id.clusterID, s.clusterID)
	}
	for _, other := range s.folders {
		if other != f && other.identity != nil && other.identity.folderID == id.folderID {
			return refuse("is %q again, as a link or a copy", other.path)
		}
	}
	return nil
}

func (s *Set) folder(path string) *folder {
	path = filepath.Clean(path)
	for _, f := range s.folders {
		if f.path == path {
			return f
		}
	}
	return nil
}

// ID returns the random id that a folder was made with, or zero if it Failed.
func (s *Set) ID(path string) [16]byte {
	if s.Failed(path) != nil {
		return [16]byte{}
	}
	return s.folder(path).identity.folderID
}

// Failed says why Open could not use a folder, or returns nil.
func (s *Set) Failed(path string) error {
	f := s.folder(path)
	if f == nil {
		return fmt.Errorf("%q is not one of this node's data folders", path)
	}
	return f.failure
}

// ClusterID returns the stored or configured cluster id, or "" until there is one.
func (s *Set) ClusterID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clusterID
}

// SetClusterID durably ties every working folder to the cluster that the node
// has found or founded. It is to be called in every run, before partitions are
// stored, and costs nothing for folders that are tied already.
func (s *Set) SetClusterID(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return errors.New("the data folders are closed")
	case s.clusterID != "" && s.clusterID != id:
		return fmt.Errorf("this node belongs to cluster %q, by its cluster.id or its data folders, but the controllers' cluster is %q", s.clusterID, id)
	}
	if err := checkClusterID(id); err != nil {
		return err
	}
	s.clusterID = id
	for _, f := range s.folders {
		if f.failure != nil {
			continue
		}
		if err := f.setClusterID(id); err != nil {
			return f.explain(err)
		}
	}
	return nil
}

// CleanEpoch returns the broker epoch that the last run gave to Close, or -1
// unless every folder had that mark. Open has removed the marks.
func (s *Set) CleanEpoch() int64 { return s.cleanEpoch }

// Close unlocks the folders. A cleanEpoch other than -1 marks them as cleanly
// shut down, so all data must have been synced. A second Close does nothing.
func (s *Set) Close(cleanEpoch int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	var errs []error
	for _, f := range s.folders {
		if f.failure == nil && cleanEpoch >= 0 {
			if err := f.markClean(cleanEpoch); err != nil {
				errs = append(errs, f.explain(err))
			}
		}
		if f.lock != nil {
			errs = append(errs, f.lock.Close())
		}
	}
	return errors.Join(errs...)
}
