package advisor

// Pager counts what a scan has read, and says when it has read a page.
type Pager struct {
	Pause          Pause
	records, bytes int
}

// Fill adds to the page, and reports whether it is full.
func (p *Pager) Fill(records, bytes int) bool {
	p.records, p.bytes = p.records+records, p.bytes+bytes
	return p.records >= PageRecords || p.bytes >= PageBytes
}

// Turn pauses, and starts the next page.
func (p *Pager) Turn() error {
	p.records, p.bytes = 0, 0
	return p.Pause()
}

// Read is for a scan that may pause anywhere: it fills the page, and turns it if it is full.
func (p *Pager) Read(records, bytes int) error {
	if p.Fill(records, bytes) {
		return p.Turn()
	}
	return nil
}
