"""N-gram language models: reading ARPA and KenLM files, and our own flat tables."""
