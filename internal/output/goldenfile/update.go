package goldenfile

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"

	"github.com/stubcheck/stubcheck/internal/output/report"
	"github.com/stubcheck/stubcheck/internal/system/atomicfile"
	"github.com/stubcheck/stubcheck/internal/system/tempfile"
	"github.com/stubcheck/stubcheck/verify"
)

// spool holds the text of all the files of an update, none of which may be written until the input has ended well.
type spool struct {
	file   *os.File
	writer *bufio.Writer // which keeps its first error
	size   int64
}

// extent is a part of the spool.
type extent struct{ start, size int64 }

func newSpool() (*spool, error) {
	file, err := tempfile.Unlinked("stubcheck-golden-")
	if err != nil {
		return nil, fmt.Errorf("an update needs a temporary file: %w", err)
	}
	return &spool{file: file, writer: bufio.NewWriterSize(file, 64<<10)}, nil
}

func (s *spool) add(text string) extent {
	e := extent{s.size, int64(len(text))}
	s.size += e.size
	_, _ = s.writer.WriteString(text)
	return e
}

// update collects the next text of a golden file.
type update struct {
	path         string
	head         *section
	allowFailing bool
	refused      bool

	spool   *spool
	extents []extent
	sum     hash.Hash // of their text
}

func newUpdate(path string, head *section, allowFailing bool, spool *spool) *update {
	u := &update{path: path, head: head, allowFailing: allowFailing, spool: spool, sum: sha256.New()}
	u.keep("", head.text())
	return u
}

func (u *update) add(r *report.Record) {
	u.refused = u.refused || r.Status != verify.Pass && !u.allowFailing
	if !u.refused {
		u.keep("\n", record(r, u.head, listed).text())
	}
}

func (u *update) keep(gap, text string) {
	u.sum.Write([]byte(text))
	e := u.spool.add(gap + text)
	if last := len(u.extents) - 1; last >= 0 && u.extents[last].start+u.extents[last].size == e.start {
		u.extents[last].size += e.size
	} else {
		u.extents = append(u.extents, e)
	}
}

func (u *update) settle(ctx context.Context) (State, string, error) {
	recorded := sha256.New()
	err := read(u.path, func(s *section) { recorded.Write([]byte(s.text())) })
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errDamaged):
		return Unusable, "", err
	case u.refused:
		return Refused, "", nil
	case err == nil && bytes.Equal(recorded.Sum(nil), u.sum.Sum(nil)):
		return Matches, "", nil
	}
	if err := u.write(ctx); err != nil {
		return Unusable, "", err
	}
	return Written, "", nil
}

func (u *update) write(ctx context.Context) error {
	if err := u.spool.writer.Flush(); err != nil {
		return fmt.Errorf("cannot write %s: %w", u.path, err)
	}
	file, err := atomicfile.Create(ctx, u.path)
	if err != nil {
		return err
	}
	defer file.Discard()
	for _, e := range u.extents {
		if _, err := io.Copy(file, io.NewSectionReader(u.spool.file, e.start, e.size)); err != nil {
			return fmt.Errorf("cannot write %s: %w", u.path, err)
		}
	}
	return file.Commit()
}
