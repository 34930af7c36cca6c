"""The migrations, which alone make the schema. They are applied when a database is opened."""
