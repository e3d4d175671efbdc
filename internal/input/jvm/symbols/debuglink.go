package symbols

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
)

const systemDebugDir = "/usr/lib/debug"

// readDebugLink looks for the file that .gnu_debuglink names, in the places where GDB does.
func readDebugLink(file *elf.File, path string) (symbolTable, bool) {
	// The section holds a name, a zero, padding and a checksum.
	link := sectionData(file, ".gnu_debuglink")
	name, rest, _ := bytes.Cut(link, []byte{0})
	if len(rest) < crc32.Size {
		return symbolTable{}, false
	}
	checksum := file.ByteOrder.Uint32(rest[len(rest)-crc32.Size:])

	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	dir, base := filepath.Dir(path), filepath.Base(string(name))
	candidates := []string{
		filepath.Join(dir, base),
		filepath.Join(dir, ".debug", base),
		filepath.Join(systemDebugDir, dir, base),
	}
	const noteHeader = 16 // three 4-byte words and "GNU\0"
	if note := sectionData(file, ".note.gnu.build-id"); len(note) > noteHeader {
		id := hex.EncodeToString(note[noteHeader:])
		candidates = append(candidates, filepath.Join(systemDebugDir, ".build-id", id[:2], id[2:]+".debug"))
	}
	for _, candidate := range candidates {
		if table, ok := readDebugFile(candidate, checksum); ok {
			return table, true
		}
	}
	return symbolTable{}, false
}

// sectionData returns nothing for a section that is absent or unreadable.
func sectionData(file *elf.File, name string) []byte {
	if section := file.Section(name); section != nil {
		if data, err := section.Data(); err == nil {
			return data
		}
	}
	return nil
}

// readDebugFile refuses a file from another build, whose names would be wrong.
func readDebugFile(path string, checksum uint32) (symbolTable, bool) {
	f, err := os.Open(path)
	if err != nil {
		return symbolTable{}, false
	}
	defer f.Close()
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, f); err != nil || sum.Sum32() != checksum {
		return symbolTable{}, false
	}
	file, err := elf.NewFile(f)
	if err != nil {
		return symbolTable{}, false
	}
	table, err := readSymbolTable(file, elf.SHT_SYMTAB)
	return table, err == nil
}
