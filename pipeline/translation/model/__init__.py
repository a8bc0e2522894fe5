"""Building a translation model from a bare bitext: alignment, a language model, and an index for rules."""

MODEL_FOLDER = "model"  # within a work folder
