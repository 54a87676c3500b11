"""What a fit says of its latent classes and its missing answers."""
