"""Programs that are written against a release keep working: nothing that tests/surface records may go."""

import pytest

from project import surface


@pytest.mark.parametrize("name", surface.SURFACES)
def test_the_surface_is_as_recorded(name):
    present, recorded = set(surface.SURFACES[name]()), surface.recorded(name)
    assert not recorded - present, "removed or changed:\n" + "\n".join(sorted(recorded - present))
    assert not present - recorded, (
        "record these with `PYTHONPATH=build/python:tests/python python -m project.surface`:\n"
        + "\n".join(sorted(present - recorded))
    )
