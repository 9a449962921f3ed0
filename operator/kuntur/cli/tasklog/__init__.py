"""What `kuntur logs` shows."""
