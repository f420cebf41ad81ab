"""Weights to ONNX and back. Names survive, so training resumes from the files that ship."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnx.external_data_helper import set_external_data
from torch import Tensor, nn

from closeup.errors import CloseupError

LARGEST_FILE = 15_500_000  # bytes of tensors, so that with its header a file is under 16 MB
_HALF = ".half"
_ENTRY_BYTES = 150  # for a name and a shape
_SMALLEST_HALVED = 1024  # elements; biases and normalisation statistics keep their precision

Axes = dict[int, str]


def export_onnx(
    module: nn.Module,
    inputs: dict[str, tuple[Tensor, Axes]],
    outputs: dict[str, Axes],
    path: Path,
    metadata: dict[str, str] | None = None,
) -> None:
    """Trace `module` on example inputs. `Axes` names the axes whose length may vary."""
    traced = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(example for example, _ in inputs.values()),
            traced,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: axes for name, (_, axes) in inputs.items()} | outputs,
            do_constant_folding=False,  # folding would rename the weights
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    _store_as_half(model.graph)
    onnx.helper.set_model_props(model, metadata or {})
    _store_outside(model.graph, path)
    onnx.save(model, path)


def under_name(name: str, part: nn.Module) -> nn.Module:
    """A part of a network, to export by itself with its weights named as they are in the whole."""
    return _Part({name: part})


class _Part(nn.ModuleDict):
    def forward(self, *inputs: Tensor) -> Tensor:
        return next(self.children())(*inputs)


def in_shards[Key](sizes: dict[Key, int]) -> list[list[Key]]:
    """Things of these sizes in bytes, in groups that each fit in one file."""
    shards: list[list[Key]] = []
    room = -1
    for key, size in sizes.items():
        if size > room:
            shards.append([])
            room = LARGEST_FILE
        shards[-1].append(key)
        room -= size + _ENTRY_BYTES
    return shards


def load_onnx_weights(module: nn.Module, paths: list[Path], whole: bool = True) -> None:
    """Fill `module`, or if not `whole` then a part of it, from files that `export_onnx` wrote."""
    stored: dict[str, Tensor] = {}
    try:
        for path in paths:
            graph = onnx.load(path).graph
            for weight in graph.initializer:
                values = numpy_helper.to_array(weight).copy()
                stored[weight.name.removesuffix(_HALF)] = torch.from_numpy(values)
            # The exporter stores equal tensors once and aliases the others.
            for node in graph.node:
                if node.op_type == "Identity" and node.input[0] in stored:
                    stored[node.output[0]] = stored[node.input[0]]
        missing = module.load_state_dict(stored, strict=False).missing_keys
        if whole and any(not key.endswith("num_batches_tracked") for key in missing):
            raise KeyError(missing)
    except Exception as error:  # protobuf's and PyTorch's errors share no narrower base.
        raise CloseupError(
            f"{paths[0]}: these weights do not fit this network; add --scratch to start afresh."
        ) from error


def _store_outside(graph: onnx.GraphProto, path: Path) -> None:
    """Have the weights of a large network go to `NAME.onnx.1` and so on, as external data."""
    if graph.ByteSize() > LARGEST_FILE:
        large = [weight for weight in graph.initializer if weight.name.endswith(_HALF)]
        for shard, numbers in enumerate(in_shards(dict(enumerate(w.ByteSize() for w in large))), 1):
            for number in numbers:
                set_external_data(large[number], f"{path.name}.{shard}")


def _store_as_half(graph: onnx.GraphProto) -> None:
    """Halve the file. ONNX Runtime folds the casts as it loads, and computes in float32."""
    for weight in graph.initializer:
        values = numpy_helper.to_array(weight)
        if values.dtype == np.float32 and values.size >= _SMALLEST_HALVED:
            name = weight.name
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name + _HALF))
            cast = onnx.helper.make_node("Cast", [name + _HALF], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
