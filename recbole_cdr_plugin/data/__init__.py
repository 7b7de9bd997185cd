"""Atomic files and DataFrames as domains, and their splits."""
