"""Files that appear whole or not at all: tables, and folders of parts."""
