"""Call a Lookalike server with the calls, replies and errors of `Library`."""

from lookalike_client.client import Client
from lookalike_types.errors import LookalikeError

__all__ = ["Client", "LookalikeError"]
