"""What a user asks for: the stack's models, and how a host's groups are merged. Pure."""
