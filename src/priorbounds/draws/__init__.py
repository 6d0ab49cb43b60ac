"""Draws from a user's fit: readers, adapters and chain-aware errors."""
