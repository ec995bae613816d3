"""Statistics and reports for ranking and expert scoring studies."""
