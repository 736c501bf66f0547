"""A model of Cargo's manifests, locks and config. It holds no policy."""
