"""A real control plane on loopback, with emulated and local nodes."""
