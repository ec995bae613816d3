"""Style transfer for patterns: patch-based texture synthesis, a SPADE generator and Gram-matrix refinement."""
