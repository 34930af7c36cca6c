"""Pillow's readers, mended where real files need it. Each is imported when its format is first met."""
