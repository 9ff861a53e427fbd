"""How often Tercel's f16 picks the same best class as its f32, on the user's pictures."""

from collections.abc import Sequence

from bench.harness import agreement
from bench.harness.engines import ENGINES
from bench.harness.report import Table
from bench.models import store
from bench.models.catalog import SUITE
from bench.models.recipe import Recipe

_CLASSIFIERS = [name for name, source in SUITE.items() if isinstance(source, Recipe) and source.trained]
_PICTURES = 1000
_LEAST_AGREEMENT = 0.995


def report(models: Sequence[str]) -> bool:
    """Returns whether f16 was accurate enough. Models that are not trained classifiers are passed over."""
    if not (classifiers := [name for name in _CLASSIFIERS if name in models]):
        raise store.UnavailableError(f"classes: choose among {', '.join(_CLASSIFIERS)}")
    pictures = store.pictures_of_the_user(_PICTURES)
    verdicts = []
    columns = ["Model", "Same best class", "Largest error", "Verdict"]
    with Table(f"f16 against f32 on {len(pictures)} pictures", columns) as table:
        for name in classifiers:
            f32, f16 = (ENGINES[engine].load(store.get(name).model, 0) for engine in ("tercel", "tercel-f16"))
            same, error = 0, 0.0
            for picture in pictures:
                inputs = store.picture_as_inputs(name, picture)
                expected, actual = f32(inputs), f16(inputs)
                same += int(actual[0].argmax() == expected[0].argmax())
                error = max(error, *agreement.Reference(expected).errors(actual))
            share = same / len(pictures)
            verdicts.append(share >= _LEAST_AGREEMENT and error <= agreement.F16_TOLERANCE)
            table.row(name, f"{share:.1%}", f"{error:.1e}", "right" if verdicts[-1] else "wrong")
    return all(verdicts)
