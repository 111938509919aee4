package replication

// NeverWritten reports whether this replica has never held a record.
func (p *Partition) NeverWritten() bool {
	bounds, err := p.log.Bounds()
	return err == nil && bounds.End == 0
}
