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
	// maxPipedArchive bounds an archive that must be held in memory, because a zip's directory is at its end.
	maxPipedArchive = 256 << 20
	// maxExpansion bounds the classes of an archive, beyond MaxClassSize, as a multiple of its size.
	// Real classes shrink to between a half and a tenth.
	maxExpansion = 100
)

var errLargePipe = fmt.Errorf("an archive from a pipe may have at most %d bytes (256 MiB); give it as a file", maxPipedArchive)

// isArchiveMagic knows a zip file, an empty one, and a jmod, which is a zip file after these four bytes.
func isArchiveMagic(magic string) bool {
	return magic == "PK\x03\x04" || magic == "PK\x05\x06" || magic == "JM\x01\x00"
}

// readArchive yields the methods of every class in source. Buffered reads source from its start.
func readArchive(pos Position, source, buffered io.Reader, yield func(Entry, error) bool) {
	classes, err := archivedClasses(source, buffered)
	if err != nil {
		yield(Entry{}, &Error{pos, err})
		return
	}
	for _, member := range classes {
		if pos.Member = member.Name; !readMember(pos, member, yield) {
			return
		}
	}
}

func readMember(pos Position, member *zip.File, yield func(Entry, error) bool) bool {
	if member.UncompressedSize64 > MaxClassSize {
		return yield(Entry{}, &Error{pos, errLargeClass})
	}
	r, err := member.Open()
	if err != nil {
		return yield(Entry{}, &Error{pos, err})
	}
	defer r.Close()
	return readClass(pos, r, yield)
}

func archivedClasses(source, buffered io.Reader) ([]*zip.File, error) {
	data, size, err := randomAccess(source, buffered)
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(data, size)
	if err != nil {
		return nil, fmt.Errorf("corrupt archive: %w", err)
	}
	classes := slices.DeleteFunc(archive.File, func(f *zip.File) bool {
		// macOS's archiver keeps a file's metadata under its name with "._" in front.
		return !strings.HasSuffix(f.Name, ".class") || strings.HasPrefix(path.Base(f.Name), "._")
	})
	// The declared sizes can be trusted: archive/zip fails a member that outgrows its own.
	var total uint64
	for _, f := range classes {
		if f.UncompressedSize64 <= MaxClassSize {
			total += f.UncompressedSize64
		}
	}
	if total > MaxClassSize+maxExpansion*uint64(size) {
		return nil, fmt.Errorf("the archive's %d bytes unpack to %d; the limit is 64 MiB plus %d times its size", size, total, maxExpansion)
	}
	return classes, nil
}

func randomAccess(source, buffered io.Reader) (io.ReaderAt, int64, error) {
	if file, ok := source.(interface {
		io.ReaderAt
		io.Seeker
	}); ok {
		// Standard input is a file too, but cannot seek when it is a pipe.
		if size, err := file.Seek(0, io.SeekEnd); err == nil {
			return file, size, nil
		}
	}
	data, err := readAtMost(buffered, maxPipedArchive, errLargePipe)
	return bytes.NewReader(data), int64(len(data)), err
}
