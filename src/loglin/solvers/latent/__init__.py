"""Maximum likelihood where each record shows only some of its variables."""
