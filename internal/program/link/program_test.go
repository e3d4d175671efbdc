package link_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/link"
)

func open(t *testing.T, path string) *link.File {
	t.Helper()
	file, err := link.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// archive returns the path of one that has a member for each source.
func archive(t *testing.T, sources ...string) string {
	t.Helper()
	dir := t.TempDir()
	args := []string{"rcs", filepath.Join(dir, "lib.a")}
	for i, source := range sources {
		args = append(args, filepath.Join(dir, fmt.Sprint(i, ".o")))
		run(t, "", "cp", build(t, "-c -m64", source), args[len(args)-1])
	}
	run(t, "", "ar", args...)
	return args[1]
}

// imageOf takes the function f, whose target is t.
func imageOf(t *testing.T, file *link.File, libraries ...*link.File) *image.Image {
	t.Helper()
	f, err := file.Function(link.Request{Func: "f", Calls: "t", Link: libraries})
	if err != nil {
		t.Fatal(err)
	}
	return f.Image
}

func lookUp(t *testing.T, im *image.Image, name string) image.Address {
	t.Helper()
	at, found := im.Lookup(name)
	if !found {
		t.Fatalf("there is no %s", name)
	}
	return at
}

// pointerAt returns the fixup of the word at a global label.
func pointerAt(t *testing.T, im *image.Image, label string) image.Fixup {
	t.Helper()
	at := lookUp(t, im, label)
	return im.FixupsIn(nil, im.ModuleAt(at), at, 8)[0]
}

// modulesOf returns, in order, the modules that are found at some address.
func modulesOf(im *image.Image) (all []*image.Module) {
	for _, span := range im.Program.Extent() {
		for at := span.Start; at < span.End(); at += 8 {
			if m := im.ModuleAt(image.Address(at)); m != nil && (all == nil || all[len(all)-1] != m) {
				all = append(all, m)
			}
		}
	}
	return all
}

func TestALibraryLiesAlikeBehindEachCallerAndApartFromIt(t *testing.T) {
	const one, two = ".globl one; fn one; jmp lacking@PLT;", ".globl two; fn two; nop; ret;"
	for kind, path := range map[string]string{"archive": archive(t, one, two), "shared": build(t, "-m64 -shared", one+two)} {
		library := open(t, path)
		place := func(calls string, size int) [3]image.Address {
			im := imageOf(t, open(t, build(t, "-c -m64", fmt.Sprintf(".globl f, last; fn f; %s; jmp t; .data; .zero %d; last: .byte 1", calls, size))), library)
			all, last := modulesOf(im), lookUp(t, im, "last")
			for i, m := range all[1:] {
				if all[i].Holds(m.Start) || m.Start < all[i].Start {
					t.Errorf("%s behind %d bytes: %s overlaps %s", kind, size, m.Name, all[i].Name)
				}
			}
			at := [3]image.Address{lookUp(t, im, "one"), lookUp(t, im, "two"), lookUp(t, im, "lacking")}
			if slices.Min(at[:]) <= last {
				t.Errorf("%s behind %d bytes: it lies at %#x, and the caller ends at %#x", kind, size, at, last)
			}
			return at
		}
		if small, other := place("call one; call two", 1), place("call two; call one", 2000); small != other {
			t.Errorf("%s: it lies at %#x behind one caller, and at %#x behind another", kind, small, other)
		}
		for _, size := range []int{52 << 10, 64 << 10, 1<<20 + 1} {
			place("call one; call two", size)
		}
	}
}

// A reproducer moves a module by its name, in a process that has not yet made that module.
func TestEachModuleIsFoundByItsName(t *testing.T) {
	const ifunc = `.macro ifunc name; .type "\name", @gnu_indirect_function; "\name": ret; .endm;`
	long := strings.Repeat("x", 100)
	lacking := []string{"plain", "picked", "text", "got", "a.ff", "a$b", "a+b", "a_b", ".dot", "dot", "...", long + "1", long + "2"}
	object := build(t, "-c -m64", ifunc+`fn f; mov t@GOTPCREL(%rip), %rax; jmp t; ifunc own; ifunc "$"; .comm common, 8;
		.irp n, 10, 11, 12, 13, 14, 15, 16, 17; .section .text.\n, "ax"; ret; .endr
		.section .rodata; .quad "`+strings.Join(lacking, `", "`)+`"`)
	second := build(t, "-c -m64", ifunc+".globl kept; kept: ifunc own")
	library := build(t, "-m64 -shared", ifunc+".globl picked, other; ifunc picked; ifunc other; ifunc own; jmp plain@PLT; jmp more@PLT")
	load := func() *image.Image { return imageOf(t, open(t, object), open(t, second), open(t, library)) }
	made, fresh, missing := load(), load(), 0
	for _, m := range modulesOf(made) {
		if m.Missing != "" {
			missing++
		}
		if found := fresh.ModuleNamed(m.Input); found == nil || found.Start != m.Start || made.ModuleNamed(m.Input) != m {
			t.Errorf("%s at %#x is called %s, which leads to %+v", m.Name, m.Start, m.Input, found)
		}
	}
	if missing < len(lacking)+8 {
		t.Errorf("only %d modules are missing", missing)
	}
	for _, name := range []string{"addr.", "addr.none", "addr.picked", "addr.plain.0", "addr.a$b", "plain"} {
		if m := fresh.ModuleNamed(name); m != nil && m.Input != name {
			t.Errorf("%s leads to %s", name, m.Input)
		}
	}
}

// No linker takes a member for a weak reference.
func TestAnImageDoesNotDependOnThoseTakenBefore(t *testing.T) {
	file := open(t, archive(t,
		".weak maybe, first; .globl pointer; fn before; jmp first; fn f; jmp t; .section .rodata; pointer: .quad maybe",
		".globl first, maybe; fn first; ret; fn maybe; ret", ".globl t; fn t; ret"))
	before := pointerAt(t, imageOf(t, file), "pointer").Problem
	if _, err := file.Function(link.Request{Func: "before", Calls: "first"}); err != nil {
		t.Fatal(err)
	}
	if after := pointerAt(t, imageOf(t, file), "pointer").Problem; before == nil || after == nil {
		t.Errorf("that the symbol may be null is said by %v at first, and then by %v", before, after)
	}
}

// The first library to name a symbol has its room, even if that library's own reference binds to a definition.
func TestASymbolIsNotTakenForOneThatSharesItsRoom(t *testing.T) {
	versions := filepath.Join(t.TempDir(), "versions")
	if err := os.WriteFile(versions, []byte("OLD { global: maybe; };"), 0o644); err != nil {
		t.Fatal(err)
	}
	old := build(t, "-m64 -shared -Wl,--version-script="+versions, `.globl kept; fn kept; ret; .symver kept, maybe@OLD`)
	user := build(t, "-m64 -shared -Wl,--no-as-needed "+old, ".weak wanted; .symver wanted, maybe@OLD; .globl g; fn g; jmp wanted@PLT")
	later := build(t, "-c -m64", ".weak maybe; .globl pointer; .section .rodata; pointer: .quad maybe")
	im := imageOf(t, open(t, build(t, "-c -m64", "fn f; jmp t")), open(t, user), open(t, old), open(t, later))
	if problem := pointerAt(t, im, "pointer").Problem; problem == nil || !strings.Contains(problem.Error(), "may be null") {
		t.Errorf("of a weak symbol that only an old version defines, got %v", problem)
	}

	needs := build(t, "-m64 -shared -Wl,--no-as-needed "+old, ".symver wanted, maybe@OLD; .globl g; fn g; jmp wanted@PLT")
	im = imageOf(t, open(t, build(t, "-c -m64", "fn f; jmp t")), open(t, needs), open(t, old), open(t, later))
	if problem := pointerAt(t, im, "pointer").Problem; problem == nil || !strings.Contains(problem.Error(), "may be null") {
		t.Errorf("of a weak symbol of which a library needs another version, got %v", problem)
	}

	const aliases = ".globl one, two; .type one, @gnu_indirect_function; .type two, @gnu_indirect_function; one: two: ret"
	library := open(t, build(t, "-m64 -shared", aliases))
	for replaced, left := range map[string]string{"one": "two", "two": "one"} {
		im := imageOf(t, open(t, build(t, "-c -m64", fmt.Sprintf(".globl %s; fn %[1]s; fn f; jmp t", replaced))), library)
		if name := im.NameOf(lookUp(t, im, left)); name != left {
			t.Errorf("the IFUNC %s is taken for %s, which the caller defines", left, name)
		}
	}
}
