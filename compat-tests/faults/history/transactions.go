package history

import (
	"fmt"
	"slices"
	"sync"
)

// Outcome is what a writer knows of its write.
type Outcome int8

// The outcomes.
const (
	Open    Outcome = iota // no commit has been asked for
	Unknown                // a commit was asked for, and no answer has told its fate
	Committed
	Aborted // or left so that it can never commit
)

func (o Outcome) String() string {
	return [...]string{"open", "of unknown outcome", "committed", "aborted"}[o]
}

// Input is the place of a record that is to be transformed.
type Input struct {
	Partition int32
	Offset    int64
}

// Output is the record that a transaction makes of its input number Index.
type Output struct{ Transaction, Index int32 }

type transaction struct {
	writer  string
	inputs  []Input
	outcome Outcome
}

// Transactions checks a pipeline that turns each input into one output, exactly once.
type Transactions struct {
	history    *History
	partitions int32

	mu  sync.Mutex
	all []transaction
}

// Transactions starts checking a pipeline. Output i of each transaction goes to partition i%partitions.
func (h *History) Transactions(partitions int32) *Transactions {
	return &Transactions{history: h, partitions: partitions}
}

// Begin returns the number of a new, open transaction.
func (t *Transactions) Begin(writer string, inputs []Input) int32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = append(t.all, transaction{writer: writer, inputs: inputs})
	return int32(len(t.all) - 1)
}

// Learn records an outcome. Unknown must be recorded before a commit is sent.
func (t *Transactions) Learn(number int32, outcome Outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all[number].outcome = outcome
}

func (t *Transactions) describe(number int32) string {
	return fmt.Sprintf("transaction %d of %s (%v)", number, t.all[number].writer, t.all[number].outcome)
}

// View is what one read_committed reader has seen of the output.
type View struct {
	of   *Transactions
	name string

	// Guarded by of.mu.
	seen    map[int32][]bool // by transaction and index
	sources map[Input]int32  // the transaction that had each input
}

// View starts checking the named reader.
func (t *Transactions) View(name string) *View {
	return &View{of: t, name: name, seen: map[int32][]bool{}, sources: map[Input]int32{}}
}

// Read records that the reader was given an output at offset.
func (v *View) Read(offset int64, o Output) {
	t := v.of
	t.mu.Lock()
	defer t.mu.Unlock()
	if o.Transaction < 0 || int(o.Transaction) >= len(t.all) || o.Index < 0 || int(o.Index) >= len(t.all[o.Transaction].inputs) {
		t.history.Violatef(OnceOnly, "%s got an output that nobody sent at offset %d", v.name, offset)
		return
	}
	violate := func(rule Rule, what string) {
		t.history.Violatef(rule, "%s got output %d of %s at offset %d of partition %d, %s", v.name, o.Index, t.describe(o.Transaction), offset, o.Index%t.partitions, what)
	}
	txn := t.all[o.Transaction]
	if txn.outcome == Open || txn.outcome == Aborted {
		violate(Isolated, "which it must not see")
		return
	}
	if v.seen[o.Transaction] == nil {
		v.seen[o.Transaction] = make([]bool, len(txn.inputs))
	}
	seen, input := v.seen[o.Transaction], txn.inputs[o.Index]
	if before := o.Index - t.partitions; before >= 0 && !seen[before] {
		violate(Isolated, "but not the one before it")
	}
	if other, again := v.sources[input]; again {
		violate(ExactlyOnce, fmt.Sprintf("though %s had that input, %+v", t.describe(other), input))
	}
	seen[o.Index], v.sources[input] = true, o.Transaction
}

// Len returns the number of inputs whose output the reader has seen.
func (v *View) Len() int64 {
	v.of.mu.Lock()
	defer v.of.mu.Unlock()
	return int64(len(v.sources))
}

// Settle checks a reader that has reached the end, given the end of each input partition.
func (v *View) Settle(ends []int64) {
	t := v.of
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, txn := range t.all {
		switch seen := v.seen[int32(i)]; {
		case seen == nil && txn.outcome == Committed:
			t.history.Violatef(Isolated, "%s got nothing of %s", v.name, t.describe(int32(i)))
		case seen != nil && txn.outcome == Aborted:
			t.history.Violatef(Isolated, "%s got outputs of %s", v.name, t.describe(int32(i)))
		case slices.Contains(seen, false):
			t.history.Violatef(Isolated, "%s got part of %s, without output %d", v.name, t.describe(int32(i)), slices.Index(seen, false))
		}
	}
	for p, end := range ends {
		for offset := range end {
			if _, found := v.sources[Input{int32(p), offset}]; !found {
				t.history.Violatef(ExactlyOnce, "%s got no output for offset %d of input partition %d, which ends at %d", v.name, offset, p, end)
				break
			}
		}
	}
}
