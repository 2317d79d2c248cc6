"""Jobs that fit many models."""
