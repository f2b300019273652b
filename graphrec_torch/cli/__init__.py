"""The command line: Hydra in, tables and files out."""
