"""Descriptors from pretrained networks: unit vectors of what a picture shows. They need the `neural` extra.

`running` loads a network when it is first needed, and imports PyTorch only then.
`dino`, `siglip` and `words` are the networks, `layers` their parts, and `hardware` says how they run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar

from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.features.descriptor import DecodedImage, Descriptor
from lookalike_indexer.features.neural.running import run
from lookalike_indexer.pretrained import Weights, model_folder


@dataclass(frozen=True, kw_only=True)
class NeuralDescriptor(Descriptor):
    """A descriptor that a network computes. It holds no model, so it is cheap to send to workers."""

    network: str
    weights: Weights
    describe: Callable[[DecodedImage], Vector] = field(init=False, repr=False, compare=False)

    heavy: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "describe", self._describe_one)

    def prepare(self) -> None:
        model_folder(self.weights)

    def describe_all(self, images: Sequence[DecodedImage]) -> Matrix:
        return run(self.network, self.weights, [image.pixels for image in images])

    def _describe_one(self, image: DecodedImage) -> Vector:
        vector: Vector = self.describe_all([image])[0]
        return vector


# Other weights give other values: raise the descriptor's version with them.
DINO = NeuralDescriptor(
    name="dino",
    version=1,
    size=384,
    network="dino:Dino",
    weights=Weights(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        {
            "config.json": "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
            "preprocessor_config.json": "14e780d86fa1861f8751f868d7f45425b5feb55c38ca26f152ca5097ab30f828",
            "model.safetensors": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        },
        "LOOKALIKE_DINO_MODEL",
    ),
)

SIGLIP = NeuralDescriptor(
    name="siglip",
    version=1,
    size=768,
    network="siglip:Siglip",
    weights=Weights(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        {
            "config.json": "cd85b3d28829722820bcb89a2cfbb4160e55fd359249a3044da724166a8d9688",
            "preprocessor_config.json": "d11ccb80f15d358a11bdb070e92e2d889005874b7db15823d5f10d9b2533b14a",
            "tokenizer.json": "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
            "tokenizer_config.json": "d6423dae508cc3a129d22ea443841c111832a1a73125b8f25ea8736951698bcb",
            "model.safetensors": "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        },
        "LOOKALIKE_SIGLIP_MODEL",
    ),
)


@lru_cache(maxsize=256)  # further pages ask the same again
def describe_text(text: str) -> Vector:
    """A unit vector whose cosine with a picture's `SIGLIP` vector says how well the words fit it."""
    vector: Vector = run("words:Words", SIGLIP.weights, [text])[0]
    vector.flags.writeable = False
    return vector
