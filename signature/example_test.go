package signature_test

import (
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/signature"
)

func ExampleParse() {
	sig, pin, err := signature.Parse("static <T> void sold(T item, Byte count) with null, -1")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(sig.Descriptor())
	fmt.Printf("%s holds %#x\n", sig.Params[1].Name, pin.Values[1].Bits)
	// Output:
	// (Ljava/lang/Object;Ljava/lang/Byte;)V
	// count holds 0xff
}

func ExampleRead() {
	const file = `static void open(String name)
void ring(integer cents)
shop/Till.close:(JZ)V`
	for entry, err := range signature.Read("till.txt", strings.NewReader(file)) {
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(entry.Signature)
	}
	// Output:
	// static void open(String name)
	// till.txt:2:11: unknown type "integer"; did you mean Integer?
	// void shop.Till.close(long, boolean)
}

func ExampleSignature_Line() {
	sig := signature.Of(signature.Float, signature.BoxedLong)
	fmt.Println(sig.Line(signature.Pin{
		Values: []signature.Value{{Bits: 0x7f800001}, {Null: true}},
		Frame:  &signature.FrameID{Seed: 1, Index: 4},
	}))
	// Output: static void f(float, Long) with Float.intBitsToFloat(0x7f800001), null seed 1 frame 4
}
