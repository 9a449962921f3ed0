"""A real control plane on loopback, with emulated nodes."""
