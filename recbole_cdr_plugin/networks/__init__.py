"""Plain torch modules that the models are built from."""
