"""What the guards that hold Rust to C and CUDA share: parsers, types and their comparison."""
