"""`python -m loglin`, for where the command is not on the path."""

from loglin.cli import main

if __name__ == "__main__":
    main()
