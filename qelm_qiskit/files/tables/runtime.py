"""The shots in a saved Sampler result. Only its arrays are decoded: nothing that it names runs."""

import base64
import io
import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qelm_qiskit.support.checks import MAX_BYTES, Array

_FLIPS = "measurement_flips."


def is_sampler_result(content: Any) -> bool:
    """Return whether JSON is what `RuntimeEncoder` writes, or a job's raw result."""
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, Mapping) and ("__type__" in first or "schema_version" in first)


def sampler_bits(content: Any, register: str | None) -> list[BitArray]:
    """Return the shots of each PUB in one classical register."""
    try:
        if isinstance(content, Mapping) and "schema_version" in content:
            return [_raw_bits(item["results"], content, register) for item in content["data"]]
        return _encoded_bits(content, register)
    except (KeyError, TypeError, AttributeError, IndexError, EOFError, zlib.error) as error:
        raise ValueError(f"it is damaged, or not the result of a Sampler ({error!r}).") from None


def _encoded_bits(node: Any, register: str | None) -> list[BitArray]:
    if isinstance(node, list):
        return [bits for item in node for bits in _encoded_bits(item, register)]
    kind, value = node["__type__"], node["__value__"]
    if kind == "PrimitiveResult":
        return _encoded_bits(value["pub_results"], register)
    if kind in ("SamplerPubResult", "PubResult"):
        return _encoded_bits(value["data"], register)
    if kind == "DataBin":
        return _encoded_bits(value["fields"][_choose(list(value["fields"]), register)], register)
    if kind != "BitArray":
        raise ValueError(f"it must hold the shots of a Sampler, got a {kind!r}.")
    array = np.load(io.BytesIO(_unpack(value["array"]["__value__"])), allow_pickle=False)
    return [BitArray(array, value["num_bits"])]


def _raw_bits(
    tensors: Mapping[str, Any], result: Mapping[str, Any], register: str | None
) -> BitArray:
    name = _choose([name for name in tensors if not name.startswith(_FLIPS)], register)
    compressed = not result["schema_version"].startswith(("v0.", "v1."))
    bits = _tensor(tensors[name], compressed)
    twirled = (result.get("passthrough_data") or {}).get("post_processor", {}).get("twirling")
    if _FLIPS + name in tensors:
        if twirled is None:
            raise ValueError("it is twirled, but does not say which axis holds the twirls.")
        bits = bits ^ _tensor(tensors[_FLIPS + name], compressed)
    if twirled:
        # The first axis is the randomisation, whose shots all belong to the same state.
        bits = np.moveaxis(bits, 0, -3).reshape(*bits.shape[1:-2], -1, bits.shape[-1])
    return BitArray.from_bool_array(bits, order="little")


def _tensor(tensor: Mapping[str, Any], compressed: bool) -> Array:
    if tensor["dtype"] != "bool":
        raise ValueError(f"it must hold classified bits, got data of type {tensor['dtype']!r}.")
    packed = _unpack(tensor["data"]) if compressed else base64.b64decode(tensor["data"])
    size = math.prod(tensor["shape"])
    if len(packed) != -(-size // 8):
        raise ValueError(f"its data do not fill the shape {tensor['shape']}.")
    bits = np.unpackbits(np.frombuffer(packed, np.uint8), count=size, bitorder="little")
    return bits.view(bool).reshape(tensor["shape"])


def _unpack(text: str) -> bytes:
    return zlib.decompressobj().decompress(base64.b64decode(text), MAX_BYTES)


def _choose(names: list[str], register: str | None) -> str:
    if register is None and len(names) == 1:
        return names[0]
    if register is None or register not in names:
        raise ValueError(f"register (--register) must be one of {names}, got {register!r}.")
    return register
