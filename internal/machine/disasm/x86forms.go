package disasm

import (
	"slices"
	"strconv"
	"strings"
)

// vectorForms lists the MMX, SSE and VEX instructions that have a model. x86asm is not asked about these: under VEX it lacks
// BMI and segment prefixes, and accepts operands that CPUs refuse.
//
// A row gives the name, the encodings, the selecting prefix, the opcode with any extension, and the operands.
//
// Encodings: s is MMX or SSE, x is VEX.128, y is VEX.256; 0 and 1 demand that value of W, q demands W=1 in 64-bit mode;
// a: memory must be aligned even under VEX; u: it need not be even under SSE; n: the VEX name takes no v.
//
// Operands have the letters of Intel's opcode map. Vector registers: V is ModRM.reg, H is VEX.vvvv, U is ModRM.rm, W is U or
// memory, L is in an immediate. General registers: G, B and E are like V, H and W.
// MMX registers: P, N and Q are like V, U and W. M is memory, I an immediate byte.
// The size follows: bytes, or x for the vector length, h, q and o for a half, a quarter and an eighth of it, and y for 4 or 8 by W.
const vectorForms = `
movups      sxyu -  10   Vx Wx
movups      sxyu -  11   Wx Vx
movupd      sxyu 66 10   Vx Wx
movupd      sxyu 66 11   Wx Vx
movdqu      sxyu f3 6f   Vx Wx
movdqu      sxyu f3 7f   Wx Vx
lddqu       sxyu f2 f0   Vx Mx
movaps      sxya -  28   Vx Wx
movaps      sxya -  29   Wx Vx
movapd      sxya 66 28   Vx Wx
movapd      sxya 66 29   Wx Vx
movdqa      sxya 66 6f   Vx Wx
movdqa      sxya 66 7f   Wx Vx
movntps     sxya -  2b   Mx Vx
movntpd     sxya 66 2b   Mx Vx
movntdq     sxya 66 e7   Mx Vx
movntdqa    sxya 66 382a Vx Mx
movss       sx   f3 10   Vx M4
movss       sx   f3 10   Vx Hx U4
movss       sx   f3 11   M4 V4
movss       sx   f3 11   Ux Hx V4
movsd       sx   f2 10   Vx M8
movsd       sx   f2 10   Vx Hx U8
movsd       sx   f2 11   M8 V8
movsd       sx   f2 11   Ux Hx V8
movd        sx0  66 6e   Vx E4
movd        sx0  66 7e   E4 V4
movq        sxq  66 6e   Vx E8
movq        sxq  66 7e   E8 V8
movq        sx   f3 7e   Vx W8
movq        sx   66 d6   W8 V8
movlps      sx   -  12   Vx Hx M8
movlps      sx   -  13   M8 V8
movlpd      sx   66 12   Vx Hx M8
movlpd      sx   66 13   M8 V8
movhps      sx   -  16   Vx Hx M8
movhps      sx   -  17   M8 Vx
movhpd      sx   66 16   Vx Hx M8
movhpd      sx   66 17   M8 Vx
movhlps     sx   -  12   Vx Hx Ux
movlhps     sx   -  16   Vx Hx Ux
movddup     sx   f2 12   Vx W8
movddup     y    f2 12   Vx Wx
movsldup    sxy  f3 12   Vx Wx
movshdup    sxy  f3 16   Vx Wx
movmskps    sxy  -  50   G4 Ux
movmskpd    sxy  66 50   G4 Ux
pmovmskb    sxy  66 d7   G4 Ux

andps       sxy  -  54   Vx Hx Wx
andpd       sxy  66 54   Vx Hx Wx
pand        sxy  66 db   Vx Hx Wx
andnps      sxy  -  55   Vx Hx Wx
andnpd      sxy  66 55   Vx Hx Wx
pandn       sxy  66 df   Vx Hx Wx
orps        sxy  -  56   Vx Hx Wx
orpd        sxy  66 56   Vx Hx Wx
por         sxy  66 eb   Vx Hx Wx
xorps       sxy  -  57   Vx Hx Wx
xorpd       sxy  66 57   Vx Hx Wx
pxor        sxy  66 ef   Vx Hx Wx
ptest       sxy  66 3817 Vx Wx
paddb       sxy  66 fc   Vx Hx Wx
paddw       sxy  66 fd   Vx Hx Wx
paddd       sxy  66 fe   Vx Hx Wx
paddq       sxy  66 d4   Vx Hx Wx
psubb       sxy  66 f8   Vx Hx Wx
psubw       sxy  66 f9   Vx Hx Wx
psubd       sxy  66 fa   Vx Hx Wx
psubq       sxy  66 fb   Vx Hx Wx
pcmpeqb     sxy  66 74   Vx Hx Wx
pcmpeqw     sxy  66 75   Vx Hx Wx
pcmpeqd     sxy  66 76   Vx Hx Wx
pcmpeqq     sxy  66 3829 Vx Hx Wx
pcmpgtb     sxy  66 64   Vx Hx Wx
pcmpgtw     sxy  66 65   Vx Hx Wx
pcmpgtd     sxy  66 66   Vx Hx Wx
pcmpgtq     sxy  66 3837 Vx Hx Wx
psrlw       sxy  66 d1   Vx Hx W16
psrld       sxy  66 d2   Vx Hx W16
psrlq       sxy  66 d3   Vx Hx W16
psraw       sxy  66 e1   Vx Hx W16
psrad       sxy  66 e2   Vx Hx W16
psllw       sxy  66 f1   Vx Hx W16
pslld       sxy  66 f2   Vx Hx W16
psllq       sxy  66 f3   Vx Hx W16
psrlw       sxy  66 71/2 Hx Ux I
psraw       sxy  66 71/4 Hx Ux I
psllw       sxy  66 71/6 Hx Ux I
psrld       sxy  66 72/2 Hx Ux I
psrad       sxy  66 72/4 Hx Ux I
pslld       sxy  66 72/6 Hx Ux I
psrlq       sxy  66 73/2 Hx Ux I
psrldq      sxy  66 73/3 Hx Ux I
psllq       sxy  66 73/6 Hx Ux I
pslldq      sxy  66 73/7 Hx Ux I
psrlvd      xy0  66 3845 Vx Hx Wx
psrlvq      xy1  66 3845 Vx Hx Wx
psravd      xy0  66 3846 Vx Hx Wx
psllvd      xy0  66 3847 Vx Hx Wx
psllvq      xy1  66 3847 Vx Hx Wx

unpcklps    sxy  -  14   Vx Hx Wx
unpcklpd    sxy  66 14   Vx Hx Wx
unpckhps    sxy  -  15   Vx Hx Wx
unpckhpd    sxy  66 15   Vx Hx Wx
punpcklbw   sxy  66 60   Vx Hx Wx
punpcklwd   sxy  66 61   Vx Hx Wx
punpckldq   sxy  66 62   Vx Hx Wx
punpcklqdq  sxy  66 6c   Vx Hx Wx
punpckhbw   sxy  66 68   Vx Hx Wx
punpckhwd   sxy  66 69   Vx Hx Wx
punpckhdq   sxy  66 6a   Vx Hx Wx
punpckhqdq  sxy  66 6d   Vx Hx Wx
packsswb    sxy  66 63   Vx Hx Wx
packuswb    sxy  66 67   Vx Hx Wx
packssdw    sxy  66 6b   Vx Hx Wx
packusdw    sxy  66 382b Vx Hx Wx
shufps      sxy  -  c6   Vx Hx Wx I
shufpd      sxy  66 c6   Vx Hx Wx I
pshufd      sxy  66 70   Vx Wx I
pshufhw     sxy  f3 70   Vx Wx I
pshuflw     sxy  f2 70   Vx Wx I
pshufb      sxy  66 3800 Vx Hx Wx
palignr     sxy  66 3a0f Vx Hx Wx I
permilps    xy0  66 3a04 Vx Wx I
permilpd    xy0  66 3a05 Vx Wx I
permilps    xy0  66 380c Vx Hx Wx
permilpd    xy0  66 380d Vx Hx Wx
permq       y1   66 3a00 Vx Wx I
permpd      y1   66 3a01 Vx Wx I
permps      y0   66 3816 Vx Hx Wx
permd       y0   66 3836 Vx Hx Wx
perm2f128   y0   66 3a06 Vx Hx Wx I
perm2i128   y0   66 3a46 Vx Hx Wx I
blendps     sxy  66 3a0c Vx Hx Wx I
blendpd     sxy  66 3a0d Vx Hx Wx I
pblendw     sxy  66 3a0e Vx Hx Wx I
pblendd     xy0  66 3a02 Vx Hx Wx I
pblendvb    s    66 3810 Vx Hx Wx Lx
blendvps    s    66 3814 Vx Hx Wx Lx
blendvpd    s    66 3815 Vx Hx Wx Lx
blendvps    xy0  66 3a4a Vx Hx Wx Lx
blendvpd    xy0  66 3a4b Vx Hx Wx Lx
pblendvb    xy0  66 3a4c Vx Hx Wx Lx

broadcastss   xy0 66 3818 Vx W4
broadcastsd   y0  66 3819 Vx W8
broadcastf128 y0  66 381a Vx M16
broadcasti128 y0  66 385a Vx M16
pbroadcastb   xy0 66 3878 Vx W1
pbroadcastw   xy0 66 3879 Vx W2
pbroadcastd   xy0 66 3858 Vx W4
pbroadcastq   xy0 66 3859 Vx W8
pinsrb      sx   66 3a20 Vx Hx E1 I
pinsrw      sx   66 c4   Vx Hx E2 I
pinsrd      sx0  66 3a22 Vx Hx E4 I
pinsrq      sxq  66 3a22 Vx Hx E8 I
insertps    sx   66 3a21 Vx Hx M4 I
insertps    sx   66 3a21 Vx Hx Ux I
insertf128  y0   66 3a18 Vx Hx W16 I
inserti128  y0   66 3a38 Vx Hx W16 I
pextrb      sx   66 3a14 E1 Vx I
pextrw      sx   66 3a15 E2 Vx I
pextrw      sx   66 c5   G2 Ux I
pextrd      sx0  66 3a16 E4 Vx I
pextrq      sxq  66 3a16 E8 Vx I
extractps   sx   66 3a17 E4 Vx I
extractf128 y0   66 3a19 W16 Vx I
extracti128 y0   66 3a39 W16 Vx I
pmovsxbw    sxy  66 3820 Vx Wh
pmovsxbd    sxy  66 3821 Vx Wq
pmovsxbq    sxy  66 3822 Vx Wo
pmovsxwd    sxy  66 3823 Vx Wh
pmovsxwq    sxy  66 3824 Vx Wq
pmovsxdq    sxy  66 3825 Vx Wh
pmovzxbw    sxy  66 3830 Vx Wh
pmovzxbd    sxy  66 3831 Vx Wq
pmovzxbq    sxy  66 3832 Vx Wo
pmovzxwd    sxy  66 3833 Vx Wh
pmovzxwq    sxy  66 3834 Vx Wq
pmovzxdq    sxy  66 3835 Vx Wh

movd        s0   -  6e   P8 E4
movd        s0   -  7e   E4 P4
movq        sq   -  6e   P8 E8
movq        sq   -  7e   E8 P8
movq        s    -  6f   P8 Q8
movq        s    -  7f   Q8 P8
movntq      s    -  e7   M8 P8
movq2dq     s    f3 d6   Vx N8
movdq2q     s    f2 d6   P8 U8
pand        s    -  db   P8 Hx Q8
pandn       s    -  df   P8 Hx Q8
por         s    -  eb   P8 Hx Q8
pxor        s    -  ef   P8 Hx Q8
pshufw      s    -  70   P8 Q8 I
punpckldq   s    -  62   P8 Hx Q4
punpckhdq   s    -  6a   P8 Hx Q8
psrlq       s    -  73/2 Hx N8 I
psllq       s    -  73/6 Hx N8 I

ldmxcsr     sx   -  ae/2 M4
stmxcsr     sx   -  ae/3 M4
ucomiss     sx   -  2e   V4 W4
ucomisd     sx   66 2e   V8 W8
comiss      sx   -  2f   V4 W4
comisd      sx   66 2f   V8 W8
cvtsi2ss    sx   f3 2a   Vx Hx Ey
cvtsi2sd    sx   f2 2a   Vx Hx Ey
cvttss2si   sx   f3 2c   Gy W4
cvttsd2si   sx   f2 2c   Gy W8
cvtss2si    sx   f3 2d   Gy W4
cvtsd2si    sx   f2 2d   Gy W8
cvtss2sd    sx   f3 5a   Vx Hx W4
cvtsd2ss    sx   f2 5a   Vx Hx W8

andn        xn   -  38f2   Gy By Ey
blsr        xn   -  38f3/1 By Ey
blsmsk      xn   -  38f3/2 By Ey
blsi        xn   -  38f3/3 By Ey
bzhi        xn   -  38f5   Gy Ey By
pext        xn   f3 38f5   Gy By Ey
pdep        xn   f2 38f5   Gy By Ey
mulx        xn   f2 38f6   Gy By Ey
bextr       xn   -  38f7   Gy Ey By
shlx        xn   66 38f7   Gy Ey By
sarx        xn   f3 38f7   Gy Ey By
shrx        xn   f2 38f7   Gy Ey By
rorx        xn   f2 3af0   Gy Ey I
`

// vectorForm is a row of vectorForms.
type vectorForm struct {
	name, encodings string
	extension       int // of the opcode, in ModRM.reg; -1 if there is none
	operands        []string
}

// vectorOpcode selects forms. Its fields are numbered as in a VEX prefix.
type vectorOpcode struct{ prefix, table, opcode byte }

func (f *vectorForm) has(encoding byte) bool { return strings.IndexByte(f.encodings, encoding) >= 0 }

func (f *vectorForm) hasOperand(letters string) bool {
	return slices.ContainsFunc(f.operands, func(operand string) bool { return strings.Contains(letters, operand[:1]) })
}

var vectorFormsByOpcode = func() map[vectorOpcode][]*vectorForm {
	forms := map[vectorOpcode][]*vectorForm{}
	for row := range strings.Lines(vectorForms) {
		fields := strings.Fields(row)
		if len(fields) == 0 {
			continue
		}
		form := &vectorForm{name: fields[0], encodings: fields[1], extension: -1, operands: fields[4:]}
		digits, extension, extended := strings.Cut(fields[3], "/")
		if extended {
			form.extension = int(extension[0] - '0')
		}
		code, _ := strconv.ParseUint(digits, 16, 16)
		key := vectorOpcode{
			prefix: byte(slices.Index([]string{"-", "66", "f3", "f2"}, fields[2])),
			table:  byte(1 + slices.Index([]uint64{0, 0x38, 0x3a}, code>>8)), opcode: byte(code),
		}
		forms[key] = append(forms[key], form)
	}
	return forms
}()
