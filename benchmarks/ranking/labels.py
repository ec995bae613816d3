"""Reserved category and criterion labels, and the expert score scale."""

ALL = "(all)"
"""The category that pools every case."""
OVERALL = "(overall)"
"""The criterion that is the mean of the others."""
ATTENTION = "(attention check)"
"""The criterion of a question whose answer is dictated. It is never scored."""

MAX_EXPERT_SCORE = 5
"""Expert scores are integers from 1 to this value."""
