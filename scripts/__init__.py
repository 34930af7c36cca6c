"""Programs that remake what ships with the package."""
