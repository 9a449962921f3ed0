"""What an object's metadata says: its owner, its last write, and which external job it reports on."""
