package signature

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

const (
	// maxHeldArchive bounds an archive that must be held in memory, because a zip's directory is at its end.
	maxHeldArchive = 256 << 20
	// maxExpansion bounds all that is unpacked from an archive, beyond MaxClassSize, as a multiple of its size.
	// Real classes shrink to between a half and a tenth.
	maxExpansion = 100
	// maxArchiveDepth counts the outermost archive. A jar in a war in an ear in a zip has 4.
	maxArchiveDepth = 5
)

var (
	errLargeNested = fmt.Errorf("an archive inside another may have at most %d bytes (256 MiB); unpack it first", maxHeldArchive)
	errDeepArchive = fmt.Errorf("archives nest deeper than the limit of %d", maxArchiveDepth)
)

// isArchiveMagic knows a zip file, an empty one, and a jmod, which is a zip file after these four bytes.
func isArchiveMagic(magic string) bool {
	return magic == "PK\x03\x04" || magic == "PK\x05\x06" || magic == "JM\x01\x00"
}

// isMacMetadata knows the files that macOS's archiver adds, each under a real file's name with "._" in front.
func isMacMetadata(name string) bool { return strings.HasPrefix(path.Base(name), "._") }

func hasClassName(name string) bool { return strings.HasSuffix(name, ".class") && !isMacMetadata(name) }

func hasArchiveName(name string) bool {
	return slices.Contains([]string{".jar", ".war", ".ear", ".aar", ".jmod", ".zip"}, strings.ToLower(path.Ext(name))) && !isMacMetadata(name)
}

// holdsArchive goes by the name, so that a damaged jar is reported, and by the content, for the many other names.
func holdsArchive(member *zip.File) bool {
	if hasArchiveName(member.Name) {
		return true
	}
	r, err := member.Open()
	if err != nil {
		return false
	}
	defer r.Close()
	var magic [magicSize]byte
	_, err = io.ReadFull(r, magic[:])
	return err == nil && isArchiveMagic(string(magic[:]))
}

// archiveReader reads an archive and those inside it. Its methods report whether to go on.
type archiveReader struct {
	yield    func(Entry, error) bool
	done     bool   // the consumer wants no more
	size     int64  // of the outermost archive
	unpacked uint64 // so far, at every depth
}

// readArchive yields the methods of every class in an archive, and reports whether the consumer wants more.
func readArchive(pos Position, data io.ReaderAt, size int64, yield func(Entry, error) bool) bool {
	a := archiveReader{yield: yield, size: size}
	a.read(pos, data, size, 1)
	return !a.done
}

func (a *archiveReader) send(entry Entry, err error) bool {
	a.done = !a.yield(entry, err)
	return !a.done
}

func (a *archiveReader) fail(pos Position, err error) bool { return a.send(Entry{}, &Error{pos, err}) }

func (a *archiveReader) read(pos Position, data io.ReaderAt, size int64, depth int) bool {
	archive, err := zip.NewReader(data, size)
	if err != nil {
		return a.fail(pos, fmt.Errorf("corrupt archive: %w", err))
	}
	members := slices.DeleteFunc(archive.File, func(f *zip.File) bool { return !hasClassName(f.Name) && !holdsArchive(f) })
	// The declared sizes can be trusted: archive/zip fails a member that outgrows its own.
	for _, member := range members {
		if checkSize(member) == nil {
			a.unpacked += member.UncompressedSize64
		}
	}
	if a.unpacked > MaxClassSize+maxExpansion*uint64(a.size) {
		a.fail(Position{File: pos.File}, fmt.Errorf("the archive's %d bytes unpack to %d or more; the limit is 64 MiB plus %d times its size", a.size, a.unpacked, maxExpansion))
		return false
	}
	for _, member := range members {
		if !a.readMember(pos.inside(member.Name), member, depth) {
			return false
		}
	}
	return true
}

func checkSize(member *zip.File) error {
	switch {
	case hasClassName(member.Name) && member.UncompressedSize64 > MaxClassSize:
		return errLargeClass
	case member.UncompressedSize64 > maxHeldArchive:
		return errLargeNested
	}
	return nil
}

func (a *archiveReader) readMember(pos Position, member *zip.File, depth int) bool {
	if err := checkSize(member); err != nil {
		return a.fail(pos, err)
	}
	r, err := member.Open()
	if err != nil {
		return a.fail(pos, err)
	}
	defer r.Close()
	if hasClassName(member.Name) {
		return readClass(pos, r, a.send)
	}
	if depth == maxArchiveDepth {
		return a.fail(pos, errDeepArchive)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return a.fail(pos, err)
	}
	return a.read(pos, bytes.NewReader(data), int64(len(data)), depth+1)
}
