"""Read and write the database. This is the only code that speaks SQL.

Each module holds the statements about one table. They take a connection from `Database.read` or
`Database.write`, so that a caller can put several in one transaction.
"""
