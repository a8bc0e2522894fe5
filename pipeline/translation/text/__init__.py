"""Raw text: splitting it into the tokens that a translation model knows, and joining translations again."""
