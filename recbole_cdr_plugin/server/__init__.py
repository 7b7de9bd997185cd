"""`cdr serve`: a saved model over HTTP."""
