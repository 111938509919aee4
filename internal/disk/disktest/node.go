package disktest

import (
	"maps"
	"slices"
)

// node is a file or a folder: what a reader sees, what is durable, and the
// changes that lead from the second to the first.
type node struct {
	data, syncedData []byte
	edits            []edit

	entries, syncedEntries map[string]*node
	relinks                []*relinking
}

// edit is a write of data at offset or, with no data, a truncation to offset.
type edit struct {
	offset int64
	data   []byte
}

// link gives a name in a folder to a node, or to none.
type link struct {
	dir    *node
	name   string
	target *node
}

// relinking is a set of links that a crash keeps or loses together.
type relinking struct {
	links  []link
	synced bool
}

func newDir() *node {
	return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}}
}

func (n *node) isDir() bool { return n.entries != nil }

func (n *node) treeSize() int64 {
	size := int64(len(n.data))
	for _, child := range n.entries {
		size += child.treeSize()
	}
	return size
}

func resize(data []byte, size int64) []byte {
	if size <= int64(len(data)) {
		return data[:size]
	}
	return append(data, make([]byte, size-int64(len(data)))...)
}

func (e edit) apply(data []byte) []byte {
	if e.data == nil {
		return resize(data, e.offset)
	}
	data = resize(data, max(int64(len(data)), e.offset+int64(len(e.data))))
	copy(data[e.offset:], e.data)
	return data
}

func (n *node) edit(e edit) {
	n.data = e.apply(n.data)
	n.edits = append(n.edits, e)
}

func (n *node) write(p []byte, offset int64) {
	if len(p) > 0 {
		n.edit(edit{offset, slices.Clone(p)})
	}
}

func (n *node) truncate(size int64) { n.edit(edit{offset: size}) }

func (n *node) syncData() {
	for _, e := range n.edits {
		n.syncedData = e.apply(n.syncedData)
	}
	n.edits = nil
}

func (n *node) dropUnsynced() {
	n.edits = slices.DeleteFunc(n.edits, func(e edit) bool { return e.data != nil })
}

func (l link) apply(entries map[string]*node) {
	if l.target == nil {
		delete(entries, l.name)
	} else {
		entries[l.name] = l.target
	}
}

func relink(links ...link) {
	r := &relinking{links: links}
	for i, l := range links {
		l.apply(l.dir.entries)
		if i == 0 || l.dir != links[0].dir {
			l.dir.relinks = append(l.dir.relinks, r)
		}
	}
}

func (n *node) syncEntries() {
	for _, r := range n.relinks {
		r.synced = true // A rename into another folder is now durable there too.
	}
	n.syncedEntries, n.relinks = maps.Clone(n.entries), nil
}
