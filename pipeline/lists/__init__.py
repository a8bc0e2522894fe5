"""N-best lists of any decoder: reading them, adding features, storing them for training, and reranking."""
