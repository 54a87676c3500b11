"""The loglin command: one small module for each verb."""
