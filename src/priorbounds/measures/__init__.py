"""Supports and measures: descriptions that integrate nothing."""
