"""A reader for each format. Each is imported when its format is first met."""
