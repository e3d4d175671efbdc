package term

// rule names a rewrite.
type rule uint8

const (
	ruleDetermined rule = iota
	ruleMulHighRange
	ruleDivIsShift
	ruleRemIsMask
	ruleShiftZero
	ruleShiftIsPieces
	ruleShiftOut
	ruleXorConstTwice
	ruleXorConstIte
	ruleXorConstPieces
	ruleXorIsOffset
	ruleBitwiseKeep
	ruleBitwiseBlend
	ruleBitwiseComplement
	ruleBitwiseAbsorb
	ruleBitwiseIte
	rulePiecewise
	ruleXorSelf
	ruleXorConstOutermost
	ruleXorCancel
	ruleXorSort
	ruleXorDisjoint
	ruleXorOffsets
	ruleEqApart
	ruleEqBits
	ruleEqXorConst
	ruleEqXor
	ruleEqOr
	ruleEqFill
	ruleEqSignExtended
	ruleEqPieces
	ruleEqOffsets
	ruleEqSolve
	ruleEqDifference
	ruleCompareArms
	ruleUltRange
	ruleUltBits
	ruleUltConstantRight
	ruleUltEdge
	ruleUltSign
	ruleUltSameTop
	ruleUltOffsets
	ruleSltSign
	ruleSltSameSign
	ruleConcatXorConst
	ruleConcatList
	ruleExtendAddConst
	ruleExtendCondition
	ruleFuseConstants
	ruleFuseExtracts
	ruleFuseItes
	ruleFuseIntoIte
	ruleFuseFills
	ruleFuseSign
	ruleRejoin
	ruleAbsorbAbove
	ruleLowBitsAreOffset
	ruleAbsorbBelow
	ruleOneValue
	ruleAndImplied
	ruleAndContradiction
	ruleResolution
	ruleUnit
	ruleIteNot
	ruleIteDecided
	ruleIteEqual
	ruleIteSharedArm
	ruleIteIsBit
	ruleIteIsLogic
	ruleExtractKnown
	ruleExtractExtract
	ruleExtractConcat
	ruleExtractFill
	ruleExtractXorConst
	ruleExtractIte
	ruleTruncateAddConst
	ruleExtractAboveOffset
	ruleTruncate
	ruleSignExtendIte
	ruleFillNot
	ruleFillCondition
	ruleOffsetsCancel
	ruleAddConstIte
	ruleAddConstPieces
	ruleAddDisjoint
	ruleSubPieces
	ruleMulIsShift
	ruleNotIsNegation
	ruleShiftIsMul
	ruleShiftedOffset
	ruleSumCancels
	ruleSumSort
	ruleMulConstIte
	ruleExtractBytes
	ruleExtractWideIte
	ruleFuseWide
	ruleEqWide
	ruleCount
)

// by returns the result of a rule, and notes that it fired.
func (a *Arena) by(r rule, result Term) Term {
	a.fired[r] = true
	return result
}
