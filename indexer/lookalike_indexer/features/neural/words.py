"""The text tower of SigLIP base, run by transformers. Indexing never loads it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import SiglipTextModel
from transformers.utils import logging

from lookalike_indexer.features.neural.layers import Checkpoint
from lookalike_types.errors import InvalidRequest


class Words:
    def __init__(self, checkpoint: Checkpoint) -> None:
        folder, hardware = checkpoint.folder, checkpoint.hardware
        settings = json.loads((folder / "tokenizer_config.json").read_bytes())
        length, padding = settings["model_max_length"], settings["pad_token"]
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(length)
        # The model reads its answer off the last position, so every text is padded to the full length.
        self._tokenizer.enable_padding(length=length, pad_id=self._tokenizer.token_to_id(padding))
        with _quietly():
            self._model = SiglipTextModel.from_pretrained(
                folder, dtype=hardware.dtype, use_safetensors=True, local_files_only=True
            ).to(hardware.device)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        rows = [self._tokenizer.encode(text).ids for text in texts]
        if not all(self._tokenizer.decode(row).strip() for row in rows):
            raise InvalidRequest("`text` has no words. Describe the picture in English.")
        return self._model(torch.tensor(rows, device=self._model.device)).pooler_output


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the progress bar, and the report that the picture tower's weights are left out."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, items, options: bar(*items, **options | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
