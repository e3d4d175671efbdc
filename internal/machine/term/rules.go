package term

// rule names a rewrite. Each has an example in the tests, and must fire there and on random terms.
//
// In the comments, x[i:n] is n bits of x from bit i, x·y is x above y, k is a constant, and c is a condition.
// A flat Ite has no other Ite in its arms.
type rule uint8

const (
	ruleDetermined rule = iota // a term whose bounds leave one value => k

	// extract.go

	ruleExtractKnown       // x[i:n], those bits known => k
	ruleExtractExtract     // x[i:m][j:n] => x[i+j:n]
	ruleExtractConcat      // (x·y)[i:n] => the parts of x and y
	ruleExtractFill        // fill(b)[i:n] => fill(b)
	ruleExtractXorConst    // (x^k)[i:n] => x[i:n] ^ k[i:n]
	ruleExtractIte         // flat ite(c,x,y)[i:n] => ite(c, x[i:n], y[i:n]); also a small one whose arms know those bits
	ruleExtractAboveOffset // (x+k)[i:n], x aligned to i => the same without the low i bits of k
	ruleTruncateAddConst   // (x+k)[0:n] => x[0:n] + k
	ruleTruncate           // (x op y)[0:n] => x[0:n] op y[0:n], for + * & | ^
	ruleSignExtendIte      // sext(flat ite(c,x,y)) => ite(c, sext x, sext y)
	ruleFillNot            // fill(!b) => ^fill(b)
	ruleFillCondition      // fill(c) => ite(c, -1, 0), unless c is an extracted bit

	// concat.go

	ruleConcatList       // (x·y)·z => x·(y·z)
	ruleConcatXorConst   // (x^k)·y => (x·y) ^ (k·0), and likewise for y
	ruleExtendAddConst   // k·(x+j), wrapping never or always => (k·x) + j'
	ruleExtendCondition  // 0·c => ite(c, 1, 0), unless c is an extracted bit
	ruleFuseConstants    // k·(j·x) => (k·j)·x
	ruleFuseExtracts     // x[i+n:m]·x[i:n] => x[i:m+n]
	ruleFuseItes         // ite(c,x,y)·ite(c,u,v), both flat => ite(c, x·u, y·v)
	ruleFuseIntoIte      // flat ite(c,x,y)·z => ite(c, x·z, y·z), and likewise below z
	ruleFuseFills        // fill(b)·fill(b) => fill(b)
	ruleFuseSign         // fill(x[n:1])·x[0:n] => a shorter fill·x[0:n+1]
	ruleRejoin           // x[n:m]·y, where x[0:n] is rewritten to y => x[0:m+n]
	ruleAbsorbAbove      // k·x[i:n], the next bits of x known to be k => a wider extract
	ruleAbsorbBelow      // x[i:n]·k, the bits of x below known to be k => a wider extract
	ruleLowBitsAreOffset // x[i:n]·k, the low i bits of x known to be j => (x+k-j)[0:n+i]

	// wide.go

	ruleExtractBytes   // k[i:n] => a constant
	ruleExtractWideIte // ite(c,x,y)[i:n], n <= 64 => ite(c, x[i:n], y[i:n])
	ruleFuseWide       // x[i+n:m]·x[i:n] => x[i:m+n]
	ruleEqWide         // x == y => the conjunction over their words

	// bitwise.go

	ruleBitwiseKeep       // x&y, x|y => x, if they are equal or the known bits say so
	ruleBitwiseBlend      // x&y, x|y, each bit known in one of them => pieces of x and y
	ruleBitwiseComplement // x & ^x => 0; x | ^x => -1
	ruleBitwiseAbsorb     // (x&y)&y => x&y; (x|y)&y => y; and their duals
	ruleBitwiseIte        // ite(c,k,j) & x => ite(c, k&x, j&x); likewise for | and for two flat Ites on c
	rulePiecewise         // (x·y) op z, each piece meeting a constant or itself => piece by piece, for & | ^

	// xor.go

	ruleXorConstTwice     // (x^k)^j => x^(k^j)
	ruleXorConstIte       // flat ite(c,x,y)^k => ite(c, x^k, y^k)
	ruleXorConstPieces    // (x·k)^j => x·(k^j), and likewise for any constant piece
	ruleXorConstOutermost // (x^k)^y => (x^y)^k
	ruleXorIsOffset       // (x+k)^j, j below the alignment of x => x+(k^j)
	ruleXorOffsets        // (x+k)^(x+j), k^j below the alignment of x => k^j
	ruleXorItes           // ite(c,x,y)^ite(c,u,v), both flat => ite(c, x^u, y^v)
	ruleXorSelf           // x^x => 0
	ruleXorCancel         // x^y^x => y
	ruleXorSort           // y^(z^x) => (x^y)^z
	ruleXorDisjoint       // x^y, each bit zero in one of them => pieces of x and y

	// sum.go

	ruleOffsetsCancel  // (x+k)-k => x
	ruleAddConstIte    // ite(c,k,j)+i => ite(c, k+i, j+i)
	ruleAddConstPieces // (x·0)+k => x·k, and likewise for any constant piece
	ruleAddDisjoint    // x+y, each bit zero in one of them => pieces of x and y
	ruleSubPieces      // (x·y)-(0·y) => x·0, and likewise for any pieces
	ruleMulIsShift     // x * 2**k => x<<k
	ruleMulConstIte    // ite(c,k,j)*i => ite(c, k*i, j*i)
	ruleNotIsNegation  // within a sum, ^x => -x-1
	ruleShiftIsMul     // within a sum, x<<k => x * 2**k
	ruleShiftedOffset  // within a sum, (x+j)<<k => (x<<k) + (j<<k)
	ruleSumCancels     // (x+k)-(x+j) => k-j, for any sum x
	ruleUndoDivision   // (x/y)*y + x%y => x
	ruleSumSort        // (y+k)+(x+y) => (x+2y)+k

	// arithmetic.go

	ruleMulHighRange  // the high half of x*y, the same at both ends of their ranges => k
	ruleDivIsShift    // x / 2**k => x>>k
	ruleRemIsMask     // x % 2**k => x & (2**k-1)
	ruleShiftZero     // 0 shifted => 0
	ruleShiftOut      // x<<y, x>>y, y at least the width => 0
	ruleShiftIsPieces // x<<k => x[0:n]·0; x>>k => x[k:n], extended

	// condition.go

	ruleAndImplied       // (c&d)&c => c&d
	ruleAndContradiction // (c&d)&!c => false
	ruleOneValue         // x==k denies x==j
	ruleResolution       // (c&d) | (c&!d) => c
	ruleUnit             // c & !(c&d) => c&!d

	// ite.go

	ruleIteNot       // ite(!c,x,y) => ite(c,y,x)
	ruleIteDecided   // ite(c, f(ite(d,x,y)), z), c implying d => ite(c, f(x), z), and its mirrors
	ruleIteEqual     // ite(x==y, x, y) => y
	ruleIteSharedArm // ite(c, x, ite(d,x,y)) => ite(c|d, x, y), and its three mirrors
	ruleIteIsBit     // ite(x[i:1], 1, 0) => 0·x[i:1]; ite(x[i:1], -1, 0) => fill(x[i:1])
	ruleIteIsLogic   // ite(c, d, false) => c&d, and the like

	// compare.go

	ruleEqApart          // x==y, their ranges or known bits at odds => false
	ruleEqBits           // c==d => !(c^d)
	ruleEqXorConst       // x^k == j => x == j^k
	ruleEqFlipped        // x^k == x => false
	ruleEqXor            // x^y == 0 => x==y, and likewise for (x^y)[i:n]
	ruleEqOr             // x|y == 0 => x==0 & y==0
	ruleEqFill           // fill(b) == k => b, !b or false
	ruleEqPieces         // x·y == u·v => x==u & y==v
	ruleEqSignExtended   // sext x == sext y => x==y
	ruleEqOffsets        // x+k == x+j => k==j
	ruleEqSolve          // x+k == j => x == j-k
	ruleEqDifference     // x-y == 0 => x==y
	ruleCompareArms      // ite(c,x,y) op z, settled for x or y => ite(c, x op z, y op z), for == <
	ruleUltRange         // x<y, settled by their ranges => true or false
	ruleUltBits          // c<d => !c & d
	ruleUltConstantRight // k<x => !(x < k+1)
	ruleUltEdge          // x < min(x)+1 => x==min(x); x < max(x) => x!=max(x)
	ruleUltSign          // x < the sign bit => !sign(x)
	ruleUltSameTop       // x·y < x·z => y<z
	ruleUltOffsets       // x+k < x+j, each wrapping never or always => true or false
	ruleUltDifference    // x+k < x+y+j, neither with its top bit, and the sign of their difference known => true or false
	ruleSltSign          // signed x<0 => sign(x); -1<x => !sign(x)
	ruleSltSameSign      // signed x<y, their signs known to be equal => unsigned x<y

	ruleCount
)

// by returns the result of a rule, and notes that it fired.
func (a *Arena) by(r rule, result Term) Term {
	a.fired[r] = true
	return result
}
