"""The hierarchical decoder: cdec.ini, sentence markup, and the Python face of the C++ search."""
