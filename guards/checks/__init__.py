"""The guards. A small one is a module, and a large one is a folder."""
