package history

import "sync"

// Progress checks that a consumer, or a group of them, skips nothing in a partition without gaps.
type Progress struct {
	history *History
	name    string
	repeats bool

	mu   sync.Mutex
	next int64
}

// Progress starts checking the named consumer. A group repeats records after a rebalance;
// a lone consumer that does so was made to move back.
func (h *History) Progress(name string, repeats bool) *Progress {
	return &Progress{history: h, name: name, repeats: repeats}
}

// Delivered records that the consumer got the record at offset.
func (p *Progress) Delivered(offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case offset > p.next:
		p.history.Violatef(Durable, "%s skipped from offset %d to %d", p.name, p.next, offset)
	case offset < p.next && p.repeats:
		return
	case offset < p.next:
		p.history.Violatef(Monotonic, "%s was moved back from offset %d to %d", p.name, p.next, offset)
	}
	p.next = offset + 1
}

// Next returns the first offset that the consumer has yet to get.
func (p *Progress) Next() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.next
}

// Settle checks that the consumer has reached the partition's end.
func (p *Progress) Settle(end int64) {
	if next := p.Next(); next < end {
		p.history.Violatef(Live, "%s is stuck at offset %d of %d", p.name, next, end)
	}
}
