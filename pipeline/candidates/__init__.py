"""Where candidates come from: the decoder, stored lists, or a command."""
