package term

// TakeFired tells which rules have fired since the last call, in the order of rules.go.
func (a *Arena) TakeFired() []bool {
	fired := a.fired
	clear(a.fired[:])
	return fired[:]
}
