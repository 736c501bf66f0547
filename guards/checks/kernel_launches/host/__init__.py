"""Finds what the Rust host code loads and launches, by interpreting it with partly known values.

`survey` picks the functions to read, and `interpreter` walks one with the help of `statements`,
`expressions`, `calls` and `fields`. `driver` records each load and launch that the walk meets.
"""
