"""The rules that exclude a participant from the analysis."""

import numpy as np
import pandas as pd

INCOMPLETE = "incomplete"
FAILED_CHECK = "failed attention check"
TOO_FAST = "too fast"


def find_exclusions(participants: pd.DataFrame, question_count: int, min_seconds: float) -> pd.Series:
    """Return each participant's first exclusion reason, or an empty string. `min_seconds` applies to the median."""
    rules = {
        INCOMPLETE: participants["answered"] < question_count,
        FAILED_CHECK: participants["failed_checks"] > 0,
        TOO_FAST: participants["median_seconds"] < min_seconds,
    }
    return pd.Series(np.select(list(rules.values()), list(rules), ""), participants.index, dtype=str)


def describe_validity(reasons: pd.Series, min_seconds: float) -> str:
    """Summarize `reasons`, the result of `find_exclusions`, for a report."""
    valid_count = int((reasons == "").sum())
    counts = reasons.value_counts()
    rate = f" ({valid_count / len(reasons):.1%})" if len(reasons) else ""
    return (
        f"{valid_count} of {len(reasons)} participants who consented are valid{rate}. Excluded, by the first rule that "
        f"applies: {counts.get(INCOMPLETE, 0)} who left a question unanswered, {counts.get(FAILED_CHECK, 0)} who "
        f"failed the attention check, and {counts.get(TOO_FAST, 0)} whose median answer took under {min_seconds:g} s."
    )
