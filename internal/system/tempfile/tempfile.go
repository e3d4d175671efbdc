// Package tempfile makes temporary files that go however the process ends.
package tempfile

import "os"

// Unlinked returns an open file that no longer has a name.
func Unlinked(prefix string) (*os.File, error) {
	file, err := os.CreateTemp("", prefix)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
