"""Posterior sampling. Only `nuts` and `posterior` need the libraries of the ``sample`` extra."""
