"""A store for each kind of file, frame and query engine."""
