"""DIF-SR as plain torch modules."""
