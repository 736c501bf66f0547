"""The guards. Each is a module or a folder with its config, codes, check, fix and proposal."""
