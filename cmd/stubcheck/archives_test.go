package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// classNamed returns a class file with one method, static native void f(int).
func classNamed(name string) string {
	return "\xca\xfe\xba\xbe\x00\x00\x00\x34\x00\x05" +
		"\x01\x00" + string(rune(len(name))) + name + "\x07\x00\x01" + "\x01\x00\x01f" + "\x01\x00\x04(I)V" + // the pool
		"\x00\x21\x00\x02\x00\x02\x00\x00\x00\x00" + // flags, this, super, interfaces, fields
		"\x00\x01\x01\x08\x00\x03\x00\x04\x00\x00" + "\x00\x00"
}

// zipOf takes each member's name and content in turn.
func zipOf(t *testing.T, members ...string) string {
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	for i := 0; i < len(members); i += 2 {
		w, err := archive.Create(members[i])
		if err == nil {
			_, err = w.Write([]byte(members[i+1]))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestArchiveScripts(t *testing.T) {
	library := zipOf(t, "Lib.class", classNamed("Lib"))
	boot := zipOf(t, "BOOT-INF/classes/App.class", classNamed("App"), "BOOT-INF/lib/lib.jar", library, "logo.png", "\x89PNG\x00")
	launcher := "#!/bin/sh\n" + strings.Repeat("exec java -jar \"$0\"\n", 500)
	deep := library
	for range 5 {
		deep = zipOf(t, "in.jar", deep)
	}
	noise := make([]byte, 1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails

	files := map[string]string{
		"boot.jar":            boot,
		"app.ear":             zipOf(t, "web.war", zipOf(t, "WEB-INF/lib/lib.jar", library), "plugin.hpi", library),
		"lib.aar":             zipOf(t, "classes.jar", library),
		"damaged.war":         zipOf(t, "cut.jar", library[:40], "lib.jar", library),
		"deep.jar":            deep,
		"launch":              launcher + boot,
		"launch.exe":          "MZ\x00\x00" + boot,
		"launch-cut":          launcher + boot[:len(boot)/2],
		"modules":             "\xda\xda\xfe\xca" + string(noise),
		"noise":               "\x1f\x8b" + string(noise),
		"noise-brace":         "{" + string(noise),
		"classes/b/B.class":   classNamed("b/B"),
		"classes/A.class":     classNamed("A"),
		"classes/lib/lib.jar": library,
		"classes/notes.txt":   "not = java",
	}
	runScripts(t, testscript.Params{Dir: "testdata/archives", Setup: func(env *testscript.Env) (err error) {
		for name, content := range files {
			path := filepath.Join(env.WorkDir, name)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666))
		}
		return err
	}})
}
