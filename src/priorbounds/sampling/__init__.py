"""Weighted points for many parameters: importance sampling, with tempering to fall back on."""
