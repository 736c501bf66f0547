"""What Cargo means by its files. No policy."""
