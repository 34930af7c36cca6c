"""The yardstick of `benchmarks.neural speed`: a plain batched float32 transformers loop at 224 pixels.

It stores nothing and imports nothing of Lookalike's. Its arguments are METHOD MODEL_FOLDER PICTURE_FOLDER.
"""

import sys
from pathlib import Path

import torch
import transformers
from PIL import Image

BATCH = 16
CLASSES = {
    "dino": ("Dinov2Model", "BitImageProcessorPil"),
    "siglip": ("SiglipVisionModel", "SiglipImageProcessorPil"),
}


def main(method: str, model_folder: str, folder: str) -> None:
    model, processor = (getattr(transformers, name).from_pretrained(model_folder) for name in CLASSES[method])
    paths = sorted(Path(folder).glob("*.jpg"))
    vectors = []
    with torch.inference_mode():
        for start in range(0, len(paths), BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + BATCH]]
            vectors.append(model(**processor(images=images, return_tensors="pt")).pooler_output.clone())
    print(torch.cat(vectors).shape)


if __name__ == "__main__":
    main(*sys.argv[1:])
