"""Networks that are trained on both domains at once, and the one loop that trains them."""
