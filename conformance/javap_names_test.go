//go:build conformance

package conformance

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stubcheck/stubcheck/signature"
)

// oddSources make javap print each of its sections. oddNames then gives them names that only other compilers make.
var oddSources = map[string]string{
	"Character.java": `class Character { native void hit(Character c, java.lang.Character box, size_t n, string s); }
		class size_t {} class string {}`,
	"Box.java": `package sealed; public interface Box { default void open(Box[] all) {} }`,
	"Sale.java": `package record;
		@Deprecated public abstract class Sale<N extends Long> implements sealed.Box {
			static final String TEXT = "\0\1\n}\n /* \" f(int);";
			int field_SP_HASH;
			@interface Mark { String value() default "\n}"; }
			static { System.out.println("\0 void g(int);"); }
			native int fixes_HASH12(int n);
			native long a_EQb(long n);
			native long a_SP_EQ_SPb();
			static native Sale<?> of_DASHimpl(sealed.Box box, int... codes);
			native sealed.Box is_SPempty_SP_OPENat_COMMA_SPfirst_CLOSE(Byte b) throws Exception;
			class in_SPa_SPtest { in_SPa_SPtest self(in_SPa_SPtest other, N n) { return this; } }
			@Mark("}") synchronized <E extends Exception> int pick(int a, @Mark N n, String... rest) throws E {
				try { switch (a) { case 1: return 2; case 2: return 3; case 3: Runnable r = () -> {}; } } catch (Error e) {}
				return 0;
			}
		}`,
}

var oddNames = strings.NewReplacer("_SP", " ", "_HASH", "#", "_EQ", "=", "_DASH", "-", "_OPEN", "(", "_CLOSE", ")", "_COMMA", ",")

func TestEachJavapAgreesOnOddNames(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		dir := t.TempDir()
		compile := []string{"-g", "-parameters", "-d", dir}
		for name, source := range oddSources {
			compile = append(compile, filepath.Join(dir, name))
			if err := os.WriteFile(filepath.Join(dir, name), []byte(source), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		jdkToolOutput(t, filepath.Join(home, "bin", "javac"), compile...)

		var classes, want []string
		for _, name := range []string{"Character", "sealed/Box", "record/Sale", "record/Sale$Mark", "record/Sale$in_SPa_SPtest"} {
			path := filepath.Join(dir, name+".class")
			class := withOddNames([]byte(readFixture(t, path)))
			if err := os.WriteFile(path, class, 0o666); err != nil {
				t.Fatal(err)
			}
			classes, want = append(classes, path), append(want, describeMethods(readMethods(t, path, bytes.NewReader(class)))...)
		}
		if !strings.Contains(strings.Join(want, "\n"), "record.Sale.is empty (at, first)(") {
			t.Fatalf("the names were not changed: %q", want)
		}
		for _, flags := range []string{"-p", "-p -s -constants", "-p -c -l -constants -sysinfo", "-p -v"} {
			output := jdkToolOutput(t, filepath.Join(home, "bin", "javap"), append(strings.Fields(flags), classes...)...)
			if diff := cmp.Diff(want, describeMethods(readMethods(t, "javap "+flags, bytes.NewReader(output)))); diff != "" {
				t.Errorf("javap %s: -class files +javap:\n%s", flags, diff)
			}
		}
	})
}

// withOddNames rewrites the Utf8 constants of a class file that has no long or double constant.
func withOddNames(class []byte) []byte {
	const poolStart = 10
	sizes := map[byte]int{7: 3, 8: 3, 15: 4, 16: 3} // by tag; the others have 5 bytes
	changed, rest := bytes.Clone(class[:poolStart]), class[poolStart:]
	for range int(class[8])<<8 + int(class[9]) - 1 {
		size, known := sizes[rest[0]]
		if !known {
			size = 5
		}
		if rest[0] == 1 {
			size = 3 + int(rest[1])<<8 + int(rest[2])
			text := oddNames.Replace(string(rest[3:size]))
			changed = append(append(changed, 1, byte(len(text)>>8), byte(len(text))), text...)
		} else {
			changed = append(changed, rest[:size]...)
		}
		rest = rest[size:]
	}
	return append(changed, rest...)
}

func describeMethods(methods []signature.Entry) (lines []string) {
	for _, m := range methods {
		line := m.Name + m.Descriptor() + ": " + m.String()
		if m.Native {
			line += ", native"
		}
		lines = append(lines, line)
	}
	return lines
}
