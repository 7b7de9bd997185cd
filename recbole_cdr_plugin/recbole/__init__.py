"""The estimators as RecBole sees them: its model, dataset, loader and trainer classes."""
