"""Marginals of improper measures: sampling in windows, and gluing the pieces."""
