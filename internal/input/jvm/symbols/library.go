package symbols

import (
	"debug/elf"
	"errors"
	"io/fs"
	"sync"
)

// Status says how well a library can name its addresses.
type Status uint8

// The statuses. With any but Loaded, an address without a name is given as an offset in the file.
const (
	Loaded   Status = iota // a full symbol table, its own or its debug file's
	Stripped               // only the exported symbols
	Missing                // no such file
	Invalid                // unreadable, damaged, or not little-endian ELF
)

func (s Status) String() string { return [...]string{"loaded", "stripped", "missing", "invalid"}[s] }

// Library is an ELF file's symbols. It is safe for concurrent use, also by several tables.
type Library struct {
	path     string
	contents func() contents

	mu     sync.Mutex
	places map[string]place // a search takes milliseconds, and each JVM and each upcall repeats some
}

type place struct {
	value uint64
	found bool
}

type contents struct {
	symbolTable
	status Status
	cause  error
}

// NewLibrary returns the library at path, which it reads on first use.
func NewLibrary(path string) *Library {
	return &Library{path: path, contents: sync.OnceValue(func() contents { return load(path) }), places: map[string]place{}}
}

func (l *Library) place(name string) place {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, known := l.places[name]
	if !known {
		p.value, p.found = l.contents().find(name)
		l.places[name] = p
	}
	return p
}

// Path returns the library's path.
func (l *Library) Path() string { return l.path }

// Status reads the library if need be. Missing and Invalid come with their cause.
func (l *Library) Status() (Status, error) {
	c := l.contents()
	return c.status, c.cause
}

func load(path string) contents {
	file, err := elf.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return contents{status: Missing, cause: err}
	} else if err != nil {
		return contents{status: Invalid, cause: err}
	}
	defer file.Close()

	status := Loaded
	table, err := readSymbolTable(file, elf.SHT_SYMTAB)
	if errors.Is(err, elf.ErrNoSymbols) {
		if table, found := readDebugLink(file, path); found {
			return contents{symbolTable: table, status: Loaded}
		}
		status = Stripped
		table, err = readSymbolTable(file, elf.SHT_DYNSYM)
	}
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return contents{status: Invalid, cause: err}
	}
	return contents{symbolTable: table, status: status}
}
