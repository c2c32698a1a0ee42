"""Pickle-free serialisation of fitted models: arrays in an npz file, and their structure in JSON."""

import json
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import IO, Any

import numpy as np


def save_archive(root: object, file: IO[bytes]) -> None:
    """Write dataclasses, tuples, dicts, arrays, bytes and plain values, nested in any way."""
    arrays: dict[str, Any] = {}

    def register_array(array: Any) -> str:
        arrays[key := str(len(arrays))] = array
        return key

    def encode_node(node: Any) -> Any:
        if is_dataclass(node):
            values = {item.name: encode_node(getattr(node, item.name)) for item in fields(node) if item.init}
            return {"class": [type(node).__module__, type(node).__name__], "fields": values}
        if isinstance(node, np.ndarray):
            return {"objects": node.tolist()} if node.dtype == object else {"array": register_array(node)}
        if isinstance(node, bytes):
            return {"bytes": register_array(np.frombuffer(node, dtype=np.uint8))}
        if isinstance(node, dict):
            return {"dict": {key: encode_node(value) for key, value in node.items()}}
        if isinstance(node, tuple | list):
            return {"list" if isinstance(node, list) else "tuple": [encode_node(value) for value in node]}
        return node.item() if isinstance(node, np.generic) else node

    structure = json.dumps(encode_node(root))
    np.savez(file, structure=np.frombuffer(structure.encode(), dtype=np.uint8), **arrays)


def load_archive(file: IO[bytes]) -> Any:
    """Read what `save_archive` wrote. Only this package's dataclasses are instantiated."""
    arrays = np.load(file, allow_pickle=False)

    def decode_node(node: Any) -> Any:
        match node:
            case {"class": [module, name], "fields": values}:
                is_internal = module.startswith("designloop.")
                node_type = getattr(import_module(module), name, None) if is_internal else None
                if not (isinstance(node_type, type) and is_dataclass(node_type)):
                    raise ValueError(f"{module}.{name} is not a designloop dataclass")
                return node_type(**{key: decode_node(value) for key, value in values.items()})
            case {"array": key}:
                return arrays[key]
            case {"bytes": key}:
                return arrays[key].tobytes()
            case {"objects": objects}:
                return np.array(objects, dtype=object)
            case {"dict": items}:
                return {key: decode_node(value) for key, value in items.items()}
            case {"list": values}:
                return [decode_node(value) for value in values]
            case {"tuple": values}:
                return tuple(decode_node(value) for value in values)
        return node

    return decode_node(json.loads(arrays["structure"].tobytes()))
