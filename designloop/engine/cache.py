"""A file cache of each campaign's last fitted model."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np

from designloop.engine.config import EngineConfig
from designloop.engine.fitting import fit_model
from designloop.engine.model import CampaignModel
from designloop.engine.observations import build_observations
from designloop.errors import DesignLoopError, InsufficientDataError
from designloop.files import write_atomically
from designloop.outcomes.box_tcr import expand_box_tcr
from designloop.records import Snapshot
from designloop.surrogates.archive import load_archive, save_archive

NUMERICAL_LIBRARIES = ("numpy", "scipy", "scikit-learn", "catboost")
CACHED_FIELDS = tuple(name for name in CampaignModel.__dataclass_fields__ if name not in ("spec", "config"))


def load_or_fit_model(
    snapshot: Snapshot, related: Sequence[Snapshot], cache_directory: Path
) -> CampaignModel | None:
    """Return the campaign's model, or None with too few results.

    The key covers the data, the campaign file, the configuration, every module and the numerical libraries.
    A damaged or unwritable cache only costs a fit.
    """
    spec, observations, config = (
        snapshot.spec,
        build_observations(snapshot, related),
        EngineConfig(tuned=snapshot.tuned),
    )
    content = msgspec.msgpack.encode(
        (_read_code_version(), spec.text, config, observations), enc_hook=_encode_array
    )
    key, path = hashlib.sha256(content).digest(), cache_directory / f"{spec.name}.model"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as file:
        if file.read(len(key)) == key:
            return CampaignModel(expand_box_tcr(spec), config, **load_archive(file))
    try:
        model = fit_model(spec, observations, config)
    except InsufficientDataError:
        return None
    with suppress(OSError, DesignLoopError):
        cache_directory.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as output:
            output.write(key)
            save_archive({name: getattr(model, name) for name in CACHED_FIELDS}, output)
    return model


@cache
def read_library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("designloop", *NUMERICAL_LIBRARIES, "optuna")}


def _encode_array(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype == object else (value.shape, value.tobytes())
    raise NotImplementedError(f"Cannot hash a value of type {type(value)}.")


@cache
def _read_code_version() -> tuple[dict[str, str], list[tuple[int, int]]]:
    statuses = [path.stat() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return read_library_versions(), [(status.st_mtime_ns, status.st_size) for status in statuses]
