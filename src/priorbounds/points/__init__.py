"""Weighted points: what every source produces, and every question is written against."""
