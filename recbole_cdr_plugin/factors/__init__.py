"""Factor models of one matrix of interactions: fit, and fold in."""
