"""Learning in one process: losses, optimizers, the online loop, and a user's own trainer."""
