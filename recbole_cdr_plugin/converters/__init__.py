"""Tables and downloads turned into RecBole atomic files."""
