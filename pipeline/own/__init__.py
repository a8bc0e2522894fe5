"""A user's own trainer, on lines of any kind."""
