"""RecBole model classes, one a file, found by name."""
