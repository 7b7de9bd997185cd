"""Users' files, as they saved them, read into typed tables."""
