"""The questions, one to a file, each written once against weighted points."""
