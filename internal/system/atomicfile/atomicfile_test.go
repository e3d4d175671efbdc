package atomicfile

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
)

// draft starts to replace the file "real", through a link to it.
func draft(ctx context.Context, t *testing.T) *File {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("real", []byte("old"), 0o600), os.Symlink("real", "link")); err != nil {
		t.Fatal(err)
	}
	f, err := Create(ctx, "link")
	if err != nil {
		t.Fatal(err)
	}
	f.WriteString("new")
	return f
}

func expect(t *testing.T, want string) {
	t.Helper()
	got, _ := os.ReadFile("real")
	info, _ := os.Stat("real")
	if files, _ := os.ReadDir("."); string(got) != want || info.Mode() != 0o600 || len(files) != 2 {
		t.Errorf("the file holds %q with mode %v, among %v; want %q", got, info.Mode(), files, want)
	}
}

func TestCommit(t *testing.T) {
	if err := draft(t.Context(), t).Commit(); err != nil {
		t.Fatal(err)
	}
	expect(t, "new")
}

func TestDiscard(t *testing.T) {
	draft(t.Context(), t).Discard()
	expect(t, "old")
}

func TestCancellingRemovesTheDraft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		f := draft(ctx, t)
		cancel()
		synctest.Wait()
		if expect(t, "old"); f.Commit() == nil {
			t.Error("a cancelled draft was committed")
		}
	})
}
