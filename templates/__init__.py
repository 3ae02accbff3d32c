"""The Jinja2 templates that ship with wingpu, and the static files that it puts in each env."""
