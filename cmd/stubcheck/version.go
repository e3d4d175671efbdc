package main

import (
	"runtime/debug"
	"strings"
)

// version is set by the linker: -X main.version=1.2.3.
var version string

// fullVersion falls back on what the go command recorded: a pseudo-version, which ends in the commit, or a tag.
func fullVersion() string {
	info, ok := debug.ReadBuildInfo()
	if version != "" || !ok {
		return version
	}
	for _, s := range info.Settings {
		if commit := s.Value[:min(len(s.Value), 12)]; s.Key == "vcs.revision" && !strings.Contains(info.Main.Version, commit) {
			return info.Main.Version + "-g" + commit
		}
	}
	return strings.Trim(info.Main.Version, "()") // "(devel)", if it knew nothing
}
