"""Building a translation model from a bare bitext: alignment, a language model, and an index for rules."""
