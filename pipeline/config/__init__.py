"""Options: how they are declared, read from files and flags, and resolved into the values of a run."""
