"""Typed settings, the catalogue of models, and how files and flags become one checked set."""
