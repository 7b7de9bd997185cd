"""CrossRank: several paths from a history to an item, weighed for each user. Nothing here needs torch."""
