package fuzz

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/examples/bridge"
	"github.com/stubcheck/stubcheck/internal/input/generator/generatortest"
	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

func testerOf(t *testing.T, generate verify.BridgeGenerator, patience time.Duration) *tester {
	tester, err := newTester(new(callconv.Win64()), new(callconv.SysV()), generate, patience)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tester.verifier.Close)
	return tester
}

func TestTheCoverFindsAFaultAndShowsItsSmallestBridge(t *testing.T) {
	err := testerOf(t, generatortest.Misreading(generatortest.NoExtension), patience).cover(t.Logf)
	if want := "`void f(int8_t)` on win64-to-sysv fails\nargument: argument 0 (int8_t) is not sign-extended"; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestABrokenGeneratorGetsAClearError(t *testing.T) {
	for want, generate := range map[string]verify.BridgeGenerator{
		"`int32_t f(int64_t)`: the generator panics: no registers left\ngoroutine": func(*stub.BridgeData) (*stub.Stub, error) { panic("no registers left") },
		"`int32_t f(int64_t)`: out of memory":                                      func(*stub.BridgeData) (*stub.Stub, error) { return nil, errors.New("out of memory") },
		"is not a bridge":                                                          func(*stub.BridgeData) (*stub.Stub, error) { return nil, nil },
		"declined all":                                                             func(*stub.BridgeData) (*stub.Stub, error) { return nil, errors.ErrUnsupported },
		"ended its goroutine": func(*stub.BridgeData) (*stub.Stub, error) {
			runtime.Goexit()
			return nil, nil
		},
		"for another prototype": func(b *stub.BridgeData) (*stub.Stub, error) {
			other, _ := stub.NewBridge(b.From, b.To, "void f(void)")
			return bridge.Generate(other)
		},
	} {
		if err := testerOf(t, generate, patience).cover(t.Logf); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestAHangGetsAClearError(t *testing.T) {
	hang := func(*stub.BridgeData) (*stub.Stub, error) {
		<-t.Context().Done()
		return nil, nil
	}
	if err := testerOf(t, hang, time.Millisecond).try(machtype.Func{}); err == nil || !strings.Contains(err.Error(), "has not returned from `void f(void)` after 1ms") {
		t.Error(err)
	}
}

func TestAnInputThatRunsOutGivesThePlainestPrototype(t *testing.T) {
	space := testerOf(t, bridge.Generate, patience).space
	for input, want := range map[string]string{"": "void f(void)", "\x02": "void f(int32_t, int32_t)"} {
		if got := space.Text(space.Random(new(choices(input)))); got != want {
			t.Errorf("%q gives %s, want %s", input, got, want)
		}
	}
}
