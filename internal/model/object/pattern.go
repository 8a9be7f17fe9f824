package object

import "regexp/syntax"

// MaxPatternCost bounds the matching of one term or key, which cannot be interrupted.
const MaxPatternCost = 1 << 14

// PatternCost returns the steps that a regular expression may take for each byte, or 0 if it is not valid.
func PatternCost(pattern string) int {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	program, _ := syntax.Compile(tree.Simplify()) // it never fails
	return len(program.Inst)
}
