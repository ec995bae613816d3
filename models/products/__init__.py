"""Print files and mockups of a pattern on a poster, a T-shirt or a phone case."""
