"""From fitted models to scores and lists. Nothing here needs torch."""
