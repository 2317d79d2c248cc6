"""The fitted record, and what can be learnt from it."""
