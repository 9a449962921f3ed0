"""What the commands that submit work print, and how they follow it to its end."""
