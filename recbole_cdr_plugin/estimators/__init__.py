"""Whole models, assembled from factor models and bridges by one factory."""
