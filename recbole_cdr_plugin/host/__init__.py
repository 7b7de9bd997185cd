"""What ties the plugin into RecBole: repairs and registration."""
