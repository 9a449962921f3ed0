"""The pool as a user may read it, and the commands that show it."""
