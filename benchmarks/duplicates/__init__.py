"""How well `duplicates` groups, what it costs, and how PHash and PDQ do on the same files."""
