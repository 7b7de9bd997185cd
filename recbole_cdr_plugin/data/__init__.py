"""RecBole datasets and loaders for two domains and for sequences."""
