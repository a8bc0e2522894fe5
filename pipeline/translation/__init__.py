"""The built-in source of candidates: a translation model, and the decoder that uses it."""
