"""Figures. Each takes Matplotlib axes as `ax`, or makes them, and returns them."""
