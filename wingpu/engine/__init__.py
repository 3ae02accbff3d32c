"""Observes, compares, checks and applies. It knows no particular thing, and nothing of pyinfra."""
