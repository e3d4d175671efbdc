//go:build !linux

package jvm

import (
	"errors"
	"os"
)

// Open refuses these systems; the package only has to build on them.

func memoryFile(string, []byte) (*os.File, error) { return nil, errors.ErrUnsupported }
