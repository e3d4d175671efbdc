package jvm

import (
	"errors"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/signature"
)

// ownCode lists the JDK's native methods whose code is not the wrapper that their signature alone would get.
var ownCode = []struct {
	class   string
	methods []string // nil for every native method
	since   int      // the first JDK release
	what    string
}{
	{"java.lang.invoke.MethodHandle", nil, 0, "links each call of it to a method-handle intrinsic"},
	{"java.lang.invoke.VarHandle", nil, 0, "links each call of it to an accessor"},
	{"jdk.internal.vm.Continuation", []string{"enterSpecial", "doYield"}, 0, "generates code for it that switches stacks"},
	{"java.lang.Object", []string{"hashCode"}, 9, "gives it a wrapper that first looks for the hash in the header"},
	{"java.lang.System", []string{"identityHashCode"}, 9, "gives it a wrapper that first looks for the hash in the header"},
	{"java.lang.Object", []string{"wait0"}, 24, "gives it a wrapper that can unmount a virtual thread"},
}

// Unused says why the JVM does not use the captured wrapper for a method of this name. It is empty if the JVM does.
func (d Description) Unused(s signature.Signature) string {
	for _, o := range ownCode {
		method, inClass := strings.CutPrefix(s.Name, o.class+".")
		if inClass && d.Release >= o.since && (o.methods == nil && s.Native || slices.Contains(o.methods, method)) {
			return "the JVM " + o.what
		}
	}
	return ""
}

// refuseCriticalNatives goes by the flag's last mention, as the JVM does.
func refuseCriticalNatives(flags []string) error {
	for _, flag := range slices.Backward(flags) {
		switch strings.TrimPrefix(flag, "-XX:") { // a flags file omits the prefix
		case "-CriticalJNINatives":
			return nil
		case "+CriticalJNINatives":
			return errors.New("-XX:+CriticalJNINatives is refused: it gives a method with a JavaCritical_ function another kind of wrapper, " +
				"which is not captured, so a pass would say nothing about it")
		}
	}
	return nil
}
