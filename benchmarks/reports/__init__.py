"""Tables, charts and figures of benchmark results."""
