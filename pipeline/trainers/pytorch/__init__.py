"""Training a user's PyTorch module. `api.py` is what the user sees, and `trainer.py` what the driver sees."""
