"""Check that the pinned default install resolves to wheels on every supported system.

It downloads them with `pip download --platform`, for the newest Python of each system or for the one
that is given as an argument.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
MANYLINUX = [f"manylinux_2_{minor}_{{}}" for minor in range(17, 29)] + ["manylinux2014_{}"]

# sys.platform, platform.machine(), pip's platform tags, and the newest Python
SYSTEMS = [
    ("win32", "AMD64", ["win_amd64"], "3.14"),
    ("darwin", "arm64", ["macosx_13_0_arm64"], "3.14"),
    ("darwin", "x86_64", ["macosx_13_0_x86_64"], "3.13"),
    ("linux", "aarch64", MANYLINUX, "3.14"),
]


def applicable(lines: list[str], system: dict[str, str]) -> list[str]:
    """The requirements that hold on that system. pip would test their markers against this one."""
    requirements = [Requirement(line) for line in lines if line and not line.startswith("#")]
    return [
        str(requirement).partition(";")[0]
        for requirement in requirements
        if requirement.marker is None or requirement.marker.evaluate(system)
    ]


def main() -> None:
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    for platform, machine, tags, newest in SYSTEMS:
        python = sys.argv[1] if len(sys.argv) > 1 else newest
        with tempfile.TemporaryDirectory() as folder:
            system = {"sys_platform": platform, "platform_machine": machine, "python_version": python}
            constraints = Path(folder, "constraints.txt")
            constraints.write_text("\n".join(applicable(pins, system)))
            command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
            command += [f"--dest={folder}", f"--constraint={constraints}", f"--python-version={python}"]
            command += [f"--platform={tag.format(machine)}" for tag in tags]
            done = subprocess.run(
                [*command, *applicable(dependencies, system)], capture_output=True, text=True
            )
            if done.returncode:
                sys.exit(f"No wheels for {platform} on {machine} with Python {python}:\n{done.stderr}")
            print(f"Wheels for {platform} on {machine} with Python {python}: all there.", flush=True)


if __name__ == "__main__":
    main()
