"""Maps from a user's source history to the target's embeddings, and how they are fitted."""
