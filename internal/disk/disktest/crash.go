package disktest

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorSize is the unit in which a crash keeps or loses written bytes.
const sectorSize = 512

// Crash returns the disk as a power cut now could leave it, and does not
// change m. All that was synced is there. Of the rest, the seed picks what is
// kept: each change of a name, each truncation, how many of the writes to each
// sector, and how far a file grew, even without its bytes, which then read as
// zeros. Seed 0 keeps nothing.
func (m *FS) Crash(seed uint64) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := crash{random: rand.New(rand.NewPCG(seed, 0)), nodes: map[*node]*node{}, kept: map[*relinking]bool{}}
	if seed != 0 {
		c.odds = []float64{0.2, 0.5, 0.9}[c.random.IntN(3)]
	}
	return newFS(c.survivor(m.root))
}

type crash struct {
	random *rand.Rand
	odds   float64
	nodes  map[*node]*node
	kept   map[*relinking]bool
}

func (c *crash) keep() bool { return c.random.Float64() < c.odds }

func (c *crash) survivor(n *node) *node {
	if done := c.nodes[n]; done != nil {
		return done
	}
	s := &node{}
	c.nodes[n] = s
	if !n.isDir() {
		s.data = c.survivingData(n)
		s.syncedData = slices.Clone(s.data)
		return s
	}
	s.entries = c.survivingEntries(n)
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		s.entries[name] = c.survivor(s.entries[name])
	}
	s.syncedEntries = maps.Clone(s.entries)
	return s
}

func (c *crash) survivingEntries(dir *node) map[string]*node {
	entries := maps.Clone(dir.syncedEntries)
	for _, r := range dir.relinks {
		if _, decided := c.kept[r]; !decided {
			c.kept[r] = r.synced || c.keep()
		}
		for _, l := range r.links {
			if c.kept[r] && l.dir == dir {
				l.apply(entries)
			}
		}
	}
	return entries
}

func (c *crash) survivingData(n *node) []byte {
	data := slices.Clone(n.syncedData)
	shortest := len(data)
	behind := map[int64]bool{} // A sector that missed one write has none after it.
	for _, e := range n.edits {
		if e.data == nil && c.keep() {
			data = e.apply(data)
			shortest = min(shortest, len(data))
		}
		for rest, at := e.data, e.offset; len(rest) > 0; {
			size := min(int64(len(rest)), sectorSize-at%sectorSize)
			sector := at / sectorSize
			if behind[sector] = behind[sector] || !c.keep(); !behind[sector] {
				data = edit{at, rest[:size]}.apply(data)
			} else if c.keep() {
				data = resize(data, max(int64(len(data)), at+size))
			}
			rest, at = rest[size:], at+size
		}
	}
	if !c.keep() {
		data = data[:shortest+c.random.IntN(len(data)-shortest+1)]
	}
	return data
}

// Kill returns the disk as the death of the process now would leave it, and
// does not change m. Nothing is lost, and what was unsynced is unsynced still.
func (m *FS) Kill() *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := copier{nodes: map[*node]*node{}, relinks: map[*relinking]*relinking{}}
	return newFS(c.node(m.root))
}

type copier struct {
	nodes   map[*node]*node
	relinks map[*relinking]*relinking
}

func (c *copier) node(n *node) *node {
	if done := c.nodes[n]; done != nil || n == nil {
		return done
	}
	twin := &node{data: slices.Clone(n.data), syncedData: slices.Clone(n.syncedData), edits: slices.Clone(n.edits)}
	c.nodes[n] = twin
	twin.entries, twin.syncedEntries = c.entries(n.entries), c.entries(n.syncedEntries)
	for _, r := range n.relinks {
		twin.relinks = append(twin.relinks, c.relinking(r))
	}
	return twin
}

func (c *copier) entries(entries map[string]*node) map[string]*node {
	twin := maps.Clone(entries)
	for name, n := range entries {
		twin[name] = c.node(n)
	}
	return twin
}

func (c *copier) relinking(r *relinking) *relinking {
	if done := c.relinks[r]; done != nil {
		return done
	}
	twin := &relinking{synced: r.synced}
	c.relinks[r] = twin
	for _, l := range r.links {
		twin.links = append(twin.links, link{c.node(l.dir), l.name, c.node(l.target)})
	}
	return twin
}
