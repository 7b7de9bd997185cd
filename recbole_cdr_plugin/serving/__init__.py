"""Saved models and the answers they give."""
