"""What the process may use: memory, threads, the terminal and optional libraries."""
