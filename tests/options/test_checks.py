import ast
import contextlib
import pickle
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import closeup
from closeup import CaptureOptions, FaceOptions, TrainOptions, UpscaleOptions, UsageError
from closeup.cli.main import app

CLASSES = [getattr(closeup, name) for name in closeup.__all__ if name.endswith("Options")]
FIELDS = [(kind, field.name) for kind in CLASSES for field in fields(kind)]
SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=5), st.binary(max_size=2)
)


@settings(max_examples=400)
@given(st.sampled_from(FIELDS), SCALARS | st.lists(SCALARS, max_size=4) | st.just(np.ones((2, 2))))
def test_any_value_gives_sound_options_or_a_usage_error(field, value):
    kind, name = field
    with contextlib.suppress(UsageError):
        options = kind(**{name: value})
        assert hash(replace(options)) == hash(pickle.loads(pickle.dumps(options)))


@pytest.mark.parametrize(("kind", "name"), FIELDS)
def test_no_field_takes_just_anything(kind, name):
    with pytest.raises(UsageError, match=f"--{name.replace('_', '-')} is of type object; give"):
        kind(**{name: object()})


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        (FaceOptions, {"quality": "high"}, "--quality is 'high'; give fast, standard or best."),
        (FaceOptions, {"device": "gpu"}, "give auto, cpu, cuda or coreml"),
        (FaceOptions, {"samples": 2.5}, "give a whole number from 1 to 100"),
        (FaceOptions, {"fidelity": float("nan")}, "from 0 to 1"),
        (FaceOptions, {"aligned": "no"}, "True or False"),
        (UpscaleOptions, {"tune": "none"}, "off, fast or full"),
        (CaptureOptions, {"tune": False}, "off, fast or full"),
        (CaptureOptions, {"scale": True}, "1, 2 or 4"),
        (FaceOptions, {"restorer": "a", "samples": 4, "seed": 1}, "--samples, --seed would do no"),
        (FaceOptions, {"restorer": "a", "steps": 4}, "--steps would do nothing"),
        (FaceOptions, {"no_sr": True, "fidelity": 1}, "--fidelity would do nothing"),
        (TrainOptions, {"steps": 3, "minutes": 1}, "--minutes would do nothing"),
    ],
)
def test_a_wrong_value_is_named_with_its_remedy(kind, given, message):
    with pytest.raises(UsageError, match=message):
        kind(**given)


def test_a_call_and_the_flags_give_the_same_options():
    def parsed(line):
        return app.parse_args(line, exit_on_error=False)[1].arguments["options"]

    called = FaceOptions(faces=0, models="m", seed=np.int64(3))
    assert called == parsed("face a -o b --faces 0 --models m --seed 3")
    assert (called.faces, called.models, type(called.seed)) == ((0,), Path("m"), int)
    assert FaceOptions(box=np.array([-1, 2, 8, 9.5])) == parsed("face a -o b --box -1,2,8,9.5")
    assert CaptureOptions(frames=0) == parsed("capture a -o b --frames 0")


def test_a_bare_training_host_can_import_the_options():
    root = Path(closeup.__file__).parent
    for path in [root / "errors.py", *root.glob("options/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 12))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", node.names[0].name)
                ours = module.startswith(("closeup.options", "closeup.errors"))
                assert ours or module.split(".")[0] in sys.stdlib_module_names, path
