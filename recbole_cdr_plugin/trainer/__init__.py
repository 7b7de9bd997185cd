"""RecBole trainers for the plugin's models."""
