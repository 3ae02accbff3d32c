"""Facts about NVIDIA, frameworks and compilers, and the resolver that turns a stack into a plan. Pure."""
