"""Lists of pictures as files: CSV, Excel and JSON Lines. Nothing here knows of the index."""
