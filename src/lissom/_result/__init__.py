"""The fit objects, and their summaries, tables, plots and files."""
