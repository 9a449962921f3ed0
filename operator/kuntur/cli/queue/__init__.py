"""What `kuntur q` shows."""
