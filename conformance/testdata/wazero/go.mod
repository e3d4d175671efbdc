// The path lies under wazero's, so that its internal packages can be imported.
module github.com/tetratelabs/wazero/preambles

go 1.26.0

require github.com/tetratelabs/wazero v1.12.0

require golang.org/x/sys v0.44.0 // indirect
