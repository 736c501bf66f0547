"""Changing files: staged in memory, then written together, with a record to undo a killed run."""
