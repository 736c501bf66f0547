"""Reads C, C++, CUDA and PTX, for the guards `ffi-signatures` and `kernel-launches`."""
