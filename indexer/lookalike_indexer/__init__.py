"""Files in, stored vectors out."""
