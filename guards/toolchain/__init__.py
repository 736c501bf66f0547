"""Running cargo in a scratch workspace, and reading its errors."""
