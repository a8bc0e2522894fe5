"""The work folder: its paths, the plan, the digests of the inputs, the journal and the schedule."""
