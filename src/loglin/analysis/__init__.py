"""What is concluded from estimates: tests, searches and ratios."""
