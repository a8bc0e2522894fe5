"""Learning in one process: pairs, optimizers, the ranking perceptron, and a user's own trainer."""
