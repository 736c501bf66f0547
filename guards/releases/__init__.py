"""What is known of a release: its row in the registry's index, and its advisories."""
