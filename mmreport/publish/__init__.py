"""From a Quarto source to a finished page."""
