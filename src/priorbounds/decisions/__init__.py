"""Theorem 4.3: Bayes risks and decisions. These drive a source through several questions."""
