package emu

// Translated returns how many instructions and accesses the present engine has translated.
func (m *Machine) Translated() int { return m.engine.Translated() }
