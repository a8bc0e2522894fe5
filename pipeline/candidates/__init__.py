"""Learning to rank the candidates of each sentence, whichever kind of work they come from."""
