"""The results published in three papers, stored as data and checked for consistency. None was measured here."""
