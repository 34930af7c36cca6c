"""The other end of `relief`: answers the searches on its standard input, until that closes."""

import os
import pickle
import sys
from contextlib import suppress
from typing import BinaryIO

from lookalike.library import Library
from lookalike.library.warm_up import warm_up
from lookalike.stages import Stages
from lookalike_indexer.errors import LookalikeError

# Larger pictures, like models, stay with the server, so that their memory is taken only once.
MAX_MEGAPIXELS = 16


def answer(questions: BinaryIO, answers: BinaryIO) -> None:
    settings = pickle.load(questions)
    settings["max_megapixels"] = min(settings["max_megapixels"], MAX_MEGAPIXELS)
    with Library(**settings) as library:
        searching = library._searching
        searching.may_load_models = False
        warm_up(searching, [])
        timings: list[Stages] = []
        library.on_search(lambda _, stages: timings.append(stages))
        message = None
        while True:
            answers.write(pickle.dumps(message))
            answers.flush()
            query, data = pickle.load(questions)
            message = None
            with suppress(LookalikeError):  # the server meets the error itself, and reports it
                message = searching.search(query, data), timings.pop()


if __name__ == "__main__":
    to_server = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a library prints must not pass for an answer
    with suppress(EOFError, BrokenPipeError):
        answer(sys.stdin.buffer, to_server)
