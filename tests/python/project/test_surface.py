"""Programs that are written against a release keep working: what tests/surface records goes only with an
upgrade step in CHANGELOG.md."""

import re
import subprocess

import pytest

from project import surface
from support.paths import ROOT


@pytest.mark.parametrize("name", surface.SURFACES)
def test_the_surface_is_as_recorded(name):
    present, recorded = set(surface.SURFACES[name]()), surface.recorded(name)
    assert not recorded - present, "removed or changed:\n" + "\n".join(sorted(recorded - present))
    assert not present - recorded, (
        "record these with `PYTHONPATH=build/python:tests/python python -m project.surface`:\n"
        + "\n".join(sorted(present - recorded))
    )


def name_in(line):
    """What a user calls the thing that a recorded line is about, such as `guesses`, `--fps` or `recipe.h`."""
    subject = re.split(r": | = | needs | as argument ", line)[0]
    return re.findall(r"[-\w]+(?:\.h\b|\.so[.\d]*)?", subject)[-1]


def unexplained(lost_lines, changes):
    """The lines whose name is in none of the code spans of `changes`."""
    code = " ".join(re.findall(r"`([^`]+)`", changes))
    return [
        line for line in sorted(lost_lines) if not re.search(rf"(?<![-\w]){re.escape(name_in(line))}(?![-\w])", code)
    ]


@pytest.mark.parametrize("name", surface.SURFACES)
def test_what_the_last_release_had_goes_only_with_an_upgrade_step(name):
    changelog = (ROOT / "CHANGELOG.md").read_text()
    release = re.search(r"^Commit (\w+)", changelog, re.MULTILINE)
    command = ["git", "show", f"{release[1]}:tests/surface/{name}.txt"]
    released = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if released.returncode != 0:
        pytest.skip(f"needs a clone that has commit {release[1]}")
    lost = set(released.stdout.splitlines()) - surface.recorded(name)
    assert unexplained(lost, changelog[: release.start()]) == []


@pytest.mark.parametrize(
    ("line", "mention"),
    [
        ("tercel::Recipe::guesses: std::vector<std::string> () const", "Recipe::guesses()"),
        ("tercel::Resampling::pillow_lanczos = 7", "pillow_lanczos"),
        ("#include <tercel/recipe.h>", "tercel/recipe.h"),
        ("library libopenvino_c.so.2301", "libopenvino_c.so.2301"),
        ("tercel.Pipeline.submit takes tag as argument 1", "submit(tag=...)"),
        ("tercel filter --output", "--output FILE"),
    ],
)
def test_an_upgrade_step_has_to_name_what_went(line, mention):
    assert unexplained({line}, f"`{mention}` is gone.") == []
    assert unexplained({line}, f"{mention} is gone, and so are `--output-divisor` and `tags`.") == [line]
