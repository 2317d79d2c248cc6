"""From a maximal random-effect structure to a parsimonious one."""
