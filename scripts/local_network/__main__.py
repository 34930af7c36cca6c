import numpy as np

from lookalike_indexer.features.local.network import SHIPPED
from scripts.local_network.learning import learn
from scripts.local_network.views import matching_pairs

SCENES = 4000
STEPS = 3500

network = learn(np.concatenate(list(matching_pairs(SCENES, seed=0))), STEPS)
np.savez_compressed(SHIPPED, **{name: array.astype(np.float16) for name, array in network._asdict().items()})
print(f"wrote {SHIPPED}")
