"""The kernels: in CUDA and PTX files, and in the strings of Rust files."""
