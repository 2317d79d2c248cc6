"""Values, tables, sentences and plots, each described once and shown in the terminal, the notebook or Quarto."""
