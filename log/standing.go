package log

// Standing is what decides whether a producer may write in a transaction.
type Standing struct {
	Known         bool // the other fields are set only if it is
	Epoch         int16
	InTransaction bool
	LastOffset    int64 // of its last batch or marker
}

// Standing looks one producer up.
func (l *Log) Standing(producerID int64) (Standing, error) {
	if err := l.lock(); err != nil {
		return Standing{}, err
	}
	defer l.mu.Unlock()
	p := l.ledger.producers[producerID]
	if p == nil {
		return Standing{}, nil
	}
	return Standing{Known: true, Epoch: p.epoch, InTransaction: p.transactionFirst != noOffset, LastOffset: p.lastOffset}, nil
}
