"""Working out what a run has to do, before anything is written."""
