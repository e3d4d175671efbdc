package jni

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/vm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/stub"
)

// jniThread is what JNI's functions leave in the thread.
type jniThread struct {
	handles   *contract.Region
	exception contract.Ghost // the one that must be pending
}

func (w *Wrapper) declareJNIThread(p *contract.Path) {
	t := &w.left
	top := int64(w.JVM.Handles.BlockTop)
	t.handles = p.Declare(contract.Region{
		Name: "handles", Base: w.BesideThread(p, "handles", w.JVM.Handles.BlockSize, vm.KindDataAt), Start: top, End: top + 4 + int64(w.JVM.Handles.AfterTop),
		Rights: contract.Readable | contract.Writable, Role: handleBlockRegion,
		Permit: func(p *contract.Path, a contract.Access) term.Term {
			if !a.Write || a.Offset+int64(a.Size) <= top+4 {
				return term.True
			}
			return p.IsZero(a.Value)
		},
	})
	t.exception = p.NewGhost(p.Word(0))
	p.Stack.Permit = w.watchStack
}

func (w *Wrapper) watchThread(p *contract.Path, a contract.Access) (judged bool) {
	if a.Write && (w.mayWriteForLock(a) || vm.IsField(a, w.JVM.Thread.PendingException, w.Word)) {
		w.requireNoEarlyStore(p)
	}
	if judged = w.isInLockStack(a); judged {
		w.watchLockStack(p, a)
	} else if w.JVM.Locks.Mode == stub.LockStack && vm.Overlaps(a, w.JVM.Locks.StackTop, 4) {
		w.RequireInCharge(p, "the lock stack")
	}
	return judged
}

func (w *Wrapper) mayWrite(p *contract.Path, a contract.Access) bool {
	layout := &w.JVM.Thread
	if vm.IsField(a, layout.PendingException, w.Word) {
		w.RequireInCharge(p, "the pending exception")
		return true
	}
	return vm.IsField(a, layout.SavedPC, w.Word) || vm.IsField(a, layout.PendingJNICheck, w.Word) || w.mayWriteForLock(a)
}

// useJNI leaves the thread as JNI's functions may.
func (w *Wrapper) useJNI(p *contract.Path) {
	layout, t := &w.JVM.Thread, &w.left
	w.SetField(p, layout.ActiveHandles, t.handles.Base) // only now, since the function can change blocks
	p.Write(t.handles.At(t.handles.Start), p.Input("local-handles", 32, 1))
	if layout.PendingJNICheck != 0 {
		w.SetField(p, layout.PendingJNICheck, p.Input("jni-check", p.WordBits(), w.Space.Round))
	}
	w.throw(p)
}

func (w *Wrapper) throw(p *contract.Path) { p.Record(w.left.exception, w.Throw(p)) }

func (w *Wrapper) requireCleanedUp(p *contract.Path) {
	const when = "on return"
	layout, zero := &w.JVM.Thread, p.Word(0)
	w.RequireField(p, vm.LeavesField, layout.PendingException, p.Recall(w.left.exception), when, "so an exception would be lost or made up")
	if layout.PendingJNICheck != 0 {
		w.RequireField(p, vm.LeavesField, layout.PendingJNICheck, zero, when, "so -Xcheck:jni would warn of a missed exception check in some later native method")
	}
	top := w.left.handles.At(w.left.handles.Start)
	p.RequireSame(p.Const(32, 0), p.Read(top, 4), contract.InMemory(p.Number(p.AddressOf(top))), vm.LeavesField.On("handles"), func(v *contract.Violation) {
		v.Say("the count of local handles is wrong %s, so their objects would never be freed", when)
	})
}
