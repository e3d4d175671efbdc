//go:build conformance

package conformance

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stubcheck/stubcheck/internal/input/jvm"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

func jdkHomes(tb testing.TB) []string {
	tb.Helper()
	homes := filepath.SplitList(os.Getenv("STUBCHECK_JDKS"))
	if len(homes) == 0 {
		tb.Fatal("set STUBCHECK_JDKS to the homes of the JDKs to test, separated by colons")
	}
	return homes
}

func forEachJDK(t *testing.T, test func(t *testing.T, home string)) {
	for _, home := range jdkHomes(t) {
		t.Run(filepath.Base(home), func(t *testing.T) { test(t, home) })
	}
}

func jdkAccepts(home string, args []string) bool {
	return exec.Command(filepath.Join(home, "bin", "java"), append(slices.Clone(args), "-version")...).Run() == nil
}

func randomNativeSignatures(count int) []signature.Signature {
	random, kinds := rand.New(rand.NewPCG(1, 2)), signature.Kinds()
	all := make([]signature.Signature, count)
	for i := range all {
		params := make([]signature.Kind, random.IntN(17))
		for p := range params {
			params[p] = kinds[random.IntN(len(kinds))]
		}
		s := signature.Of(params...)
		s.Static, s.Synchronized, s.Native = random.IntN(2) == 0, random.IntN(2) == 0, true
		s.Return = signature.Kind(random.IntN(len(kinds) + 1)).Type()
		all[i] = s
	}
	return all
}

func captureWrappers(tb testing.TB, opts jvm.Options, signatures []signature.Signature) ([]*stub.Stub, jvm.Description, error) {
	tb.Helper()
	j, err := jvm.Open(tb.Context(), opts)
	if err != nil {
		tb.Fatal(err)
	}
	var stubs []*stub.Stub
	for s, err := range j.Capture(tb.Context(), slices.Values(signatures)) {
		if err != nil {
			return stubs, j.Description(), err
		}
		stubs = append(stubs, s)
	}
	return stubs, j.Description(), nil
}

func TestCaptureKeepsOrderAcrossBatches(t *testing.T) {
	signatures := append(randomNativeSignatures(4500),
		signature.MustParse("com.acme.Absent f(com.acme.Absent[] a)"),
		signature.MustParse("com.acme.Absent f(com.acme.Absent[] a)"),
		signature.Of(slices.Repeat([]signature.Kind{signature.Object}, signature.MaxSlots)...))
	forEachJDK(t, func(t *testing.T, home string) {
		stubs, _, err := captureWrappers(t, jvm.Options{Home: home}, signatures)
		if err != nil || len(stubs) != len(signatures) {
			t.Fatalf("%d stubs, %v", len(stubs), err)
		}
		for i, s := range stubs {
			// The code shows two modifiers, which tells whether it belongs to its signature.
			_, locks := s.Symbols["SharedRuntime::complete_monitor_locking_C"]
			hasMirror := bytes.Contains(s.Code, binary.LittleEndian.AppendUint64(nil, uint64(s.JNI.Class.Mirror)))
			if want := signatures[i]; s.Signature.String() != want.String() || locks != want.Synchronized || hasMirror != want.Static {
				t.Fatalf("stub %d is %v (locks: %v, mirror: %v), want %v", i, s.Signature, locks, hasMirror, want)
			}
		}
	})
}

func TestCapturedStubsHoldAllThatTheirCodeNames(t *testing.T) {
	signatures := randomNativeSignatures(10)
	forEachJDK(t, func(t *testing.T, home string) {
		for _, flags := range []string{
			"", "-XX:-UseCompressedOops", "-XX:UseAVX=0", "-Xcheck:jni", "-XX:+UseZGC", "-XX:+UseCompactObjectHeaders",
			"-XX:StackShadowPages=30", "-XX:ReservedCodeCacheSize=2000m",
		} {
			args := strings.Fields(flags)
			if strings.HasPrefix(flags, "-XX:+Use") && !jdkAccepts(home, args) {
				continue // this JDK is older than the feature
			}
			t.Run(flags, func(t *testing.T) {
				stubs, description, err := captureWrappers(t, jvm.Options{Home: home, Args: args}, signatures)
				if err != nil {
					t.Fatal(err)
				}
				if !slices.Equal(description.Flags, args) || !strings.Contains(description.Name, "VM") || description.Warning() != "" {
					t.Errorf("described as %v, with the warning %q", description, description.Warning())
				}
				if want := !strings.Contains(flags, "Oops") && !strings.Contains(flags, "ZGC"); stubs[0].Target.CompressedOops != want {
					t.Errorf("compressed oops are not %v", want)
				}
				for _, s := range stubs {
					compareWithObjdump(t, s)
					requireSurvivesAFile(t, s)
				}
			})
		}
	})
}

func compareWithObjdump(t *testing.T, s *stub.Stub) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, s.Code, 0o600); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command("objdump", "-D", "-bbinary", "-mi386:x86-64", "-Mintel", "--no-show-raw-insn",
		fmt.Sprint("--adjust-vma=", s.Base), path).Output()
	if err != nil {
		t.Fatal(err)
	}
	numbers := func(pattern string) map[uint64]bool {
		found := map[uint64]bool{}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(listing, -1) {
			if n, _ := strconv.ParseUint(string(bytes.Join(match[1:], nil)), 16, 64); !s.Contains(n) {
				found[n] = true
			}
		}
		return found
	}
	symbols, globals := map[uint64]bool{}, map[uint64]bool{}
	for _, address := range s.Symbols {
		symbols[address] = true
	}
	if page := s.JNI.SerializationPage(); page != 0 {
		globals[uint64(page)] = true
	}
	for _, g := range s.JNI.Globals {
		globals[uint64(g.Address)] = true
	}
	if diff := cmp.Diff(numbers(`\t(?:call|j\w+) +0x(\w+)|movabs \w+,0x(\w+)\n.*\t(?:call|jmp) +r`), symbols); diff != "" {
		t.Errorf("symbols of %v: %s", s.Signature, diff)
	}
	if diff := cmp.Diff(numbers(`PTR \[rip.*# 0x(\w+)|movabs r10,0x(\w+)\n.*\[r10`), globals); diff != "" {
		t.Errorf("globals of %v: %s", s.Signature, diff)
	}
	thread := s.JNI.Thread
	for _, want := range []string{
		fmt.Sprintf("%x:\tmov    DWORD PTR [rsp-%#x],eax", s.Base+uint64(s.VerifiedEntry), s.Target.ShadowSize()),
		fmt.Sprintf("rdi,[r15+%#x]", thread.Env),
		fmt.Sprintf("[r15+%#x],%#x", thread.State, s.JNI.States.InNative),
		fmt.Sprintf("[r15+%#x],rsp", thread.AnchorSP),
		fmt.Sprintf("[r15+%#x],r10", thread.AnchorPC),
		fmt.Sprintf("rcx,QWORD PTR [r15+%#x]", thread.ActiveHandles),
		fmt.Sprintf("[rcx+%#x],0x0", s.JNI.Handles.BlockTop),
		fmt.Sprintf("[r15+%#x],%#x", s.JNI.SlowPaths.Guard.Offset, s.JNI.SlowPaths.Guard.OneOf[0]),
		fmt.Sprintf("r10,%#x", s.Base+uint64(s.JNI.OopMaps[0].PC)),
		fmt.Sprintf("rsp,%#x", 8*(*s.FrameWords-2)),
	} {
		if !bytes.Contains(listing, []byte(want)) {
			t.Errorf("the wrapper of %v lacks %q", s.Signature, want)
		}
	}
}

func requireSurvivesAFile(t *testing.T, s *stub.Stub) {
	t.Helper()
	var file bytes.Buffer
	if err := stub.Write(&file, s); err != nil {
		t.Fatal(err)
	}
	for read, err := range stub.Read("saved", &file) {
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(s.JNI, read.JNI); diff != "" {
			t.Error(diff)
		}
	}
}

// compileC builds source, which may include the headers of the JDK that home names.
func compileC(t *testing.T, home, output, source string, flags ...string) {
	t.Helper()
	include := filepath.Join(realJDKHome(t, home), "include")
	cmd := exec.Command("gcc", append(flags, "-I", include, "-I", filepath.Join(include, "linux"), "-o", output, "-x", "c", "-", "-ldl")...)
	cmd.Stdin = strings.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func realJDKHome(t *testing.T, home string) string {
	t.Helper()
	java, err := filepath.EvalSymlinks(filepath.Join(home, "bin", "java"))
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Dir(filepath.Dir(java))
}

// misbehavingAgent crashes or hangs a JVM once it is up, or has it collect garbage without end.
const misbehavingAgent = `
#include <jvmti.h>
#include <stdio.h>
#include <unistd.h>
static char mode;
static void JNICALL collect(jvmtiEnv *ti, JNIEnv *env, void *unused) {
  for (;; usleep(2000)) (*ti)->ForceGarbageCollection(ti);
}
static void JNICALL up(jvmtiEnv *ti, JNIEnv *env, jthread thread) {
  printf("pid %d.\n", getpid());
  fflush(stdout);
  if (mode == 'c') *(volatile int *)8 = 0;
  while (mode == 'h') pause();
  if (mode == 'g') {
    jclass class = (*env)->FindClass(env, "java/lang/Thread");
    (*ti)->RunAgentThread(ti, (*env)->NewObject(env, class, (*env)->GetMethodID(env, class, "<init>", "()V")), collect, NULL, JVMTI_THREAD_MAX_PRIORITY);
  }
}
static void JNICALL bound(jvmtiEnv *ti, JNIEnv *env, jthread thread, jmethodID method, void *to, void **instead) {
  char *name = NULL;
  (*ti)->GetMethodName(ti, method, &name, NULL, NULL);
  if (name && name[0] == 'w' && name[1] == mode && !name[2]) (*ti)->ForceGarbageCollection(ti);
}
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
  jvmtiEnv *ti;
  mode = options[0];
  (*vm)->GetEnv(vm, (void **)&ti, JVMTI_VERSION_1_2);
  (*ti)->AddCapabilities(ti, &(jvmtiCapabilities){.can_generate_native_method_bind_events = 1});
  (*ti)->SetEventCallbacks(ti, &(jvmtiEventCallbacks){.VMInit = up, .NativeMethodBind = bound}, sizeof(jvmtiEventCallbacks));
  (*ti)->SetEventNotificationMode(ti, JVMTI_ENABLE, JVMTI_EVENT_NATIVE_METHOD_BIND, NULL);
  return (*ti)->SetEventNotificationMode(ti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
}`

// misbehave returns a JVM flag that lacks its last character: c to crash, h to hang, g to collect without end, or the digit N to collect at method N.
func misbehave(t *testing.T, home string) string {
	agent := filepath.Join(t.TempDir(), "misbehave.so")
	compileC(t, home, agent, misbehavingAgent, "-shared", "-fPIC")
	return "-agentpath:" + agent + "="
}

func TestCaptureFailsCleanly(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		agent := misbehave(t, home)
		for _, c := range []struct {
			name, arg string
			limit     time.Duration
			want      []string
		}{
			{"bad flag", "-XX:+NoSuchFlag", 0, []string{"exit status 1", "Unrecognized VM option 'NoSuchFlag'"}},
			{"interpreter", "-Xint", 0, []string{"no wrapper for 3 of 3"}},
			{"mixed mode", "-Xmixed", 0, []string{"no wrapper for 3 of 3"}},
			{"early exit", "-version", 0, []string{"ended before", "Runtime Environment"}},
			{"crash", agent + "c", 0, []string{"it failed", "SIGSEGV", "crash log was not kept"}},
			{"hang", agent + "h", 3 * time.Second, []string{"time limit of 3s", "pid "}},
			{"collections", agent + "g", 0, []string{"kept collecting garbage"}},
		} {
			t.Run(c.name, func(t *testing.T) {
				dir := t.TempDir()
				t.Chdir(dir)
				t.Setenv("TMPDIR", dir)
				stubs, _, err := captureWrappers(t, jvm.Options{Home: home, Args: []string{c.arg}, TimeLimit: c.limit}, randomNativeSignatures(3))
				if err == nil || len(stubs) > 0 {
					t.Fatalf("got %d stubs and the error %v", len(stubs), err)
				}
				for _, want := range c.want {
					if !strings.Contains(err.Error(), want) {
						t.Errorf("got %v, want %q", err, want)
					}
				}
				if left, _ := os.ReadDir(dir); len(left) > 0 {
					t.Errorf("left behind: %v", left)
				}
				if match := regexp.MustCompile(`pid[ =](\d+)`).FindStringSubmatch(err.Error()); match != nil {
					if _, err := os.Stat("/proc/" + match[1]); err == nil {
						t.Error("the JVM still runs")
					}
				}
			})
		}
	})
}

func TestCaptureSplitsABatchThatCausesACollection(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		stubs, _, err := captureWrappers(t, jvm.Options{Home: home, Args: []string{misbehave(t, home) + "5"}}, randomNativeSignatures(8))
		if err != nil || len(stubs) != 8 {
			t.Fatalf("%d stubs, %v", len(stubs), err)
		}
		if stubs[3].Symbols[stub.NativeFunction] == stubs[4].Symbols[stub.NativeFunction] {
			t.Error("one run made both halves")
		}
	})
}

func TestCaptureRefusesAJVMThatIsNotHotSpot(t *testing.T) {
	const otherJVM = `
#include <dlfcn.h>
#include <jni.h>
#include <string.h>
static jint JNICALL get_env(JavaVM *vm, void **env, jint version) { return JNI_EVERSION; }
int main(int argc, char **argv) {
  JavaVM vm = &(struct JNIInvokeInterface_){.GetEnv = get_env};
  jint (*load)(JavaVM *, char *, void *) = dlsym(dlopen(strchr(argv[1], ':') + 1, RTLD_NOW), "Agent_OnLoad");
  return load(&vm, NULL, NULL);
}`
	real, home := jdkHomes(t)[0], t.TempDir()
	if err := os.Mkdir(filepath.Join(home, "bin"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(filepath.Join(realJDKHome(t, real), "include"), filepath.Join(home, "include")); err != nil {
		t.Fatal(err)
	}
	compileC(t, real, filepath.Join(home, "bin", "java"), otherJVM)
	if _, _, err := captureWrappers(t, jvm.Options{Home: home}, randomNativeSignatures(1)); err == nil || !strings.Contains(err.Error(), "not HotSpot") {
		t.Errorf("got %v", err)
	}
}

func TestCaptureWorksInDirectoriesWithAwkwardNames(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a=b:c é")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_CACHE_HOME", dir)
	t.Setenv("TMPDIR", dir)
	forEachJDK(t, func(t *testing.T, home string) {
		if stubs, _, err := captureWrappers(t, jvm.Options{Home: home}, randomNativeSignatures(1)); len(stubs) != 1 {
			t.Error(err)
		}
	})
}

// BenchmarkJNIWrappers counts the CPU of the JVM too.
func BenchmarkJNIWrappers(b *testing.B) {
	signatures := randomNativeSignatures(2000)
	cpuTime := func() (total time.Duration) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			if err := syscall.Getrusage(who, &usage); err != nil {
				b.Fatal(err)
			}
			total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
		return total
	}
	for _, home := range jdkHomes(b) {
		b.Run(filepath.Base(home), func(b *testing.B) {
			start := cpuTime()
			for b.Loop() {
				requireWrappersPass(b, mustCapture(b, jvm.Options{Home: home}, signatures...))
			}
			b.ReportMetric(float64((cpuTime()-start).Microseconds())/float64(b.N*len(signatures)), "cpu-µs/signature")
		})
	}
}
