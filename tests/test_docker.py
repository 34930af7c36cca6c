"""The compose files."""

from collections import Counter
from pathlib import Path

import pytest
import yaml


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "docker").glob("*.yaml")), ids=lambda path: path.name
)
def test_each_image_is_built_once_and_never_pulled_from_a_registry(path):
    services = yaml.safe_load(path.read_text())["services"]
    builds = Counter(service.get("image", name) for name, service in services.items() if "build" in service)
    assert set(builds.values()) == {1}
    users = [service for service in services.values() if service.get("image") in builds]
    assert all(service["pull_policy"] == "never" for service in users)
