"""The shots in a saved Sampler result. Only its arrays are decoded: nothing that it names runs."""

import base64
import io
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qelm_qiskit.data.counts import check_counts_size, counts_matrix
from qelm_qiskit.files.results.listing import Listing, choose_registers
from qelm_qiskit.support.checks import MAX_BYTES, Array

_FLIPS = "measurement_flips."


def encoded_bits(node: Any, registers: Sequence[str] | None) -> list[BitArray]:
    """Return the shots of each PUB, from what `RuntimeEncoder` writes."""
    if isinstance(node, list):
        return [bits for item in node for bits in encoded_bits(item, registers)]
    kind, value = node["__type__"], node["__value__"]
    if kind == "PrimitiveResult":
        return encoded_bits(value["pub_results"], registers)
    if kind in ("SamplerPubResult", "PubResult"):
        return encoded_bits(value["data"], registers)
    if kind == "DataBin":
        fields = value["fields"]
        return [_joined(list(fields), registers, lambda name: _encoded_array(fields[name]))]
    return [_encoded_array(node)]


def read_samples(pubs: Sequence[Mapping[str, Any]], registers: Sequence[str] | None) -> Listing:
    """Return the counts of the hexadecimal samples that the REST interface gives for each PUB."""
    rows, width_shown = [], True
    for data in pubs:
        outcomes: Any = 0
        width = 0
        for name in choose_registers(list(data), registers):
            if not width_shown and width:
                raise ValueError("its registers cannot be joined without their num_bits.")
            distinct, codes = np.unique(np.array(data[name]["samples"], str), return_inverse=True)
            values = [int(text, 16) if text.startswith("0x") else -1 for text in distinct]
            width_shown &= "num_bits" in data[name]
            num_bits = data[name].get("num_bits", max(1, max(values).bit_length()))
            check_counts_size(1, width + num_bits)
            if not 0 <= min(values) <= max(values) < 2**num_bits:
                raise ValueError(f"its samples must be hexadecimal numbers of {num_bits} bit(s).")
            outcomes, width = outcomes + (np.array(values)[codes] << width), width + num_bits
        for shots in outcomes.reshape(-1, outcomes.shape[-1]):
            counts = zip(*np.unique(shots, return_counts=True), strict=True)
            rows.append({f"{k:0{width}b}" if width_shown else hex(k): n for k, n in counts})
    return Listing(counts_matrix(rows), width_shown)


def executor_bits(result: Mapping[str, Any], registers: Sequence[str] | None) -> list[BitArray]:
    """Return the shots of each PUB, from the raw result of an Executor job."""
    compressed = not result["schema_version"].startswith(("v0.", "v1."))
    twirled = (result.get("passthrough_data") or {}).get("post_processor", {}).get("twirling")

    def pub(tensors: Mapping[str, Any]) -> BitArray:
        def register(name: str) -> BitArray:
            bits = _tensor(tensors[name], compressed)
            if _FLIPS + name in tensors:
                if twirled is None:
                    raise ValueError("it is twirled, but does not say which axis holds the twirls.")
                bits = bits ^ _tensor(tensors[_FLIPS + name], compressed)
            if twirled:
                # The first axis is the randomisation, whose shots all belong to the same state.
                bits = np.moveaxis(bits, 0, -3).reshape(*bits.shape[1:-2], -1, bits.shape[-1])
            return BitArray.from_bool_array(bits, order="little")

        names = [name for name in tensors if not name.startswith(_FLIPS)]
        return _joined(names, registers, register)

    return [pub(item["results"]) for item in result["data"]]


def _joined(
    names: Sequence[str], registers: Sequence[str] | None, decode: Callable[[str], BitArray]
) -> BitArray:
    parts = [decode(name) for name in choose_registers(names, registers)]
    return parts[0] if len(parts) == 1 else BitArray.concatenate_bits(parts)


def _encoded_array(node: Mapping[str, Any]) -> BitArray:
    if node["__type__"] != "BitArray":
        raise ValueError(f"it must hold the shots of a Sampler, got a {node['__type__']!r}.")
    value = node["__value__"]
    array = np.load(io.BytesIO(_unpack(value["array"]["__value__"])), allow_pickle=False)
    return BitArray(array, value["num_bits"])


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
