"""The options, replies and errors that the library, the server and the client share.

Nothing here needs more than pydantic.
"""
