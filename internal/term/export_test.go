package term

// Fired tells which rules have fired, in the order of rules.go.
func (a *Arena) Fired() []bool { return a.fired[:] }
