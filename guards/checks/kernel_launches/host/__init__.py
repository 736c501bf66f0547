"""The Rust host: what it loads and launches, found by following its values."""
