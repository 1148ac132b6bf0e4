"""`save` and `load`."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.files import FilePath, replacing
from crc_fast.persist import archive
from crc_fast.persist.values import Encoder, decode, with_arrays

FORMAT = "crc_fast model"
# Item k turns an encoded model of version k + 1, with its arrays in place, into the next version's.
UPGRADES: list[Callable[[Any], Any]] = []
VERSION = 1 + len(UPGRADES)
# What zipfile, json, NumPy, pandas and our own classes raise when they are given nonsense.
DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to one file, of arrays and no pickle, without its patients' rows.

    `model` is one of crc_fast's, or a `Pipeline` of them. If saving fails, an earlier file at
    `path` stays as it was. Every later release can load the file.
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(
            f"save(model, path) takes a fitted model of crc_fast; got {type(model).__name__}."
        )
    encoder = Encoder()
    manifest = {"format": FORMAT, "version": VERSION, "model": encoder.encode(model, "model")}
    check_fitted(model)
    with replacing(path) as file:
        archive.write(file, manifest, encoder.pools())


def check_fitted(model: Any) -> None:
    """scikit-learn asks a pipeline only about its last step."""
    check_is_fitted(model)
    for _, step in getattr(model, "steps", ()):
        if isinstance(step, BaseEstimator):
            check_fitted(step)


def load(path: FilePath) -> Any:
    """Read a model that `save` wrote. It predicts bit for bit as it did, on the same processor.

    No code in the file is run. One that is truncated, altered or too new raises `ValueError`.
    """
    with Path(path).expanduser().open("rb") as file:
        archive.check_size(str(path), file.seek(0, 2), archive.MAX_FILE)
        try:
            with archive.opened(file) as zipped:
                manifest = archive.read_manifest(zipped)
                version = manifest["version"]
                if manifest["format"] != FORMAT or type(version) is not int or version < 1:
                    raise ValueError("its manifest is not that of a model")
                if version <= VERSION:
                    encoded = with_arrays(manifest["model"], archive.read_pools(file, zipped))
                    return rebuild(encoded, version)
        except DAMAGE as error:
            raise ValueError(
                f"{path} is truncated, altered or damaged, or is not a file from cf.save "
                f"({error}). Copy it again from its source, or save the model again."
            ) from error
    raise ValueError(
        f"{path} is from a newer crc_fast: its format is version {version}, and this release "
        f"reads up to version {VERSION}. Upgrade crc_fast."
    )


def rebuild(encoded: Any, version: int) -> Any:
    for upgrade in UPGRADES[version - 1 :]:
        encoded = upgrade(encoded)
    model = decode(encoded)
    check_is_fitted(model)
    return model
