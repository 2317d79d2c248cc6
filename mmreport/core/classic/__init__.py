"""lme4's way of searching and judging, on the core's linear algebra."""
