package asm_test

import (
	"fmt"
	"testing"

	"github.com/stubcheck/stubcheck/emitter/asm"
)

func patchByte(code []byte, distance int) bool {
	code[0] = byte(distance)
	return asm.FitsSigned(int64(distance), 8)
}

func ExampleBuffer() {
	var b asm.Buffer
	b.Start(0x1000)
	end := b.NewLabel()
	b.Refer(end, patchByte)
	b.Emit8(0)
	b.Emit32(0xaabbccdd)
	b.Bind(end)
	code, err := b.Finish()
	fmt.Printf("% x %v\n", code, err)
	// Output: 05 dd cc bb aa <nil>
}

func TestFinishReportsEveryMistake(t *testing.T) {
	var b asm.Buffer
	far, forgotten := b.NewLabel(), b.NewLabel()
	b.Refer(far, patchByte)
	for range 32 {
		b.Emit32(0)
	}
	b.Bind(far)
	b.Bind(far)
	b.Bind(asm.Label{})
	b.Refer(forgotten, patchByte)
	b.Emit8(0)

	const want = `offset 128: label 1 is bound twice
offset 128: the label did not come from NewLabel
offset 0: label 1 is out of reach
offset 128: label 2 is never bound`
	if code, err := b.Finish(); code != nil || fmt.Sprint(err) != want {
		t.Errorf("got %d bytes and the error\n%v\nwant no code and\n%s", len(code), err, want)
	}
}
