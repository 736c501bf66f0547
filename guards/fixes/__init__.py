"""Plans and edits, running cargo, and safe writing."""
