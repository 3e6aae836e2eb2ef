"""Importing a graph without stopping at a refusal, to learn which of its nodes are ours.

There is no list of what is supported: a node is ours if its converter takes it. The results of a
refused node become arguments if ONNX's rules give their sizes, and the import goes on with them.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import onnx
from xdsl.ir import Block

from convopt.dialects.types import tensor_of
from convopt.errors import Error, Excess, Unsupported
from convopt.frontend.onnx.builder import Builder, name_hint
from convopt.frontend.onnx.files import Array, numpy_type
from convopt.frontend.onnx.folding import FOLDABLE
from convopt.frontend.onnx.inference import label_of, result_types, sizes_of, tensor_type
from convopt.frontend.onnx.node import node_name
from convopt.frontend.onnx.ops import CONVERTERS
from convopt.frontend.onnx.ops.quantized.values import Deferred
from convopt.frontend.onnx.refusals import blaming
from convopt.frontend.onnx.scope import Scope, blaming_node
from convopt.frontend.onnx.support import kind_of, names_read, opset_of
from convopt.frontend.onnx.tensors import Tensor, element_type
from convopt.sizes import SizeError, is_symbolic

_ON_CONSTANTS = FOLDABLE | {"If"}


class Verdict(Enum):
    OURS = auto()
    KNOWN = auto()
    """Its results are constants."""
    SIZES = auto()
    """Its results are constants and symbolic sizes, which a piece can fold as well."""
    REFUSED = auto()
    UNSIZED = auto()
    """It has a converter, but reads a value whose size only a call will tell."""
    MEASURE = auto()
    """It computes on such sizes alone, so its results will be constants once they are told."""


@dataclass(frozen=True)
class Refusal:
    error: Error
    node: onnx.NodeProto | None = None
    """None if it is about an input, an output or the opset."""
    lacks_converter: bool = False


@dataclass
class Survey:
    model: onnx.ModelProto
    inputs: list[str] = field(default_factory=list)
    nodes: list[tuple[onnx.NodeProto, Verdict]] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    types: dict[str, onnx.TypeProto] = field(default_factory=dict)
    """Of the values that are no constants."""
    shapes: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """Of those whose extents are all ints and `Size`s, and of the inputs as they were given."""
    arrays: dict[str, Array] = field(default_factory=dict)
    dequantized: set[str] = field(default_factory=set)
    """The constants that stand for integers, which a product may use in their place."""

    def fits_numpy(self, node: onnx.NodeProto) -> bool:
        """Whether its results can leave onnxruntime. NumPy lacks bf16, and ONNX's later types."""
        codes = (self.types[n].tensor_type.elem_type for n in node.output if n in self.types)
        return max(codes, default=0) < onnx.TensorProto.BFLOAT16

    def error(self) -> Unsupported:
        """One error that lists every refusal."""
        kinds: dict[str, list[Refusal]] = {}
        for refusal in self.refusals:
            if refusal.node and refusal.lacks_converter:
                kinds.setdefault(str(kind_of(refusal.node)), []).append(refusal)
        others = [refusal.error for refusal in self.refusals if not refusal.lacks_converter]
        listed = Error(
            f"the model has ops that are not supported: {', '.join(sorted(kinds))}",
            notes=[_uses(kind, refusals) for kind, refusals in sorted(kinds.items())],
        )
        first, *others = [listed] * bool(kinds) + others
        return Unsupported(first.message, [*first.notes, *(e.message for e in others)], self)

    def summary(self) -> str:
        """Each op that is refused, with the first reason where it has a converter."""
        reasons: dict[str, str] = {}
        for refusal in self.refusals:
            kind = str(kind_of(refusal.node)) if refusal.node else ""
            reasons.setdefault(kind, kind if refusal.lacks_converter else refusal.error.message)
        plain = ", ".join(sorted(kind for kind, reason in reasons.items() if kind == reason))
        return "; ".join(filter(None, [plain, *(r for kind, r in reasons.items() if kind != r)]))


def _uses(kind: str, refusals: Sequence[Refusal]) -> str:
    assert refusals[0].node
    others = f" and {len(refusals) - 1} more" if len(refusals) > 1 else ""
    hint = "; it is supported only on constants" if kind in _ON_CONSTANTS else ""
    return f"{kind} is the node '{node_name(refusals[0].node)}'{others}{hint}"


def _verdict_on(results: Sequence[Tensor]) -> Verdict:
    open_ = [tensor for tensor in results if tensor.array is None]
    if any(tensor.sizes is None for tensor in open_):
        return Verdict.OURS
    return Verdict.SIZES if open_ else Verdict.KNOWN


class Surveyor(Scope):
    """The scope of a whole model. Its block is of use only if nothing was refused."""

    def __init__(self, model: onnx.ModelProto, promised: Collection[str] = ()) -> None:
        """`promised` names inputs that will be constants."""
        self._survey = Survey(model)
        self._opaque: dict[str, onnx.TypeProto] = {}
        """The values that have no `Tensor`."""
        self._barred: dict[str, Error] = {}
        """Those of them whose types are not supported. The others lack a size."""
        self._measures = {"", *promised}
        self._opset_error: Error | None = None
        try:
            opset = opset_of(model)
        except Error as error:
            opset, self._opset_error = 0, error
            self._refuse(error)
        super().__init__(model.graph, Builder(Block()), opset)

    @property
    def refusals(self) -> list[Refusal]:
        return self._survey.refusals

    def _refuse(
        self, error: Error, node: onnx.NodeProto | None = None, lacks_converter: bool = False
    ) -> None:
        """It keeps a copy of the error, whose traceback would keep all the IR alive."""
        self.refusals.append(
            Refusal(Error(error.message, None, error.notes), node, lacks_converter)
        )

    def add_input(self, name: str, type_: onnx.TypeProto, shape: Sequence[int] | None) -> None:
        """`shape` may have symbolic sizes, which `type_` cannot hold."""
        self._survey.inputs.append(name)
        if shape is not None:
            self._survey.shapes[name] = tuple(shape)
        with blaming(f"the input '{name}'"):
            self._declare(name, type_, shape)
        if name in self._barred:
            self._refuse(Error(f"the input '{name}': {self._barred[name].message}"))

    def visit_nodes(self) -> None:
        for proto in self._nodes:
            with blaming_node(proto):
                self._require_new(proto)
                read = {n: self._tensor(n) for n in names_read(proto) if n not in self._opaque}
            self._survey.nodes.append((proto, self._visit(proto, read)))
        for name in self._outputs:
            tensor = None if name in self._opaque else self._tensor(name)
            try:
                with blaming(f"the output '{name}'"):
                    if tensor:
                        element_type(tensor.dtype)
            except Error as error:
                self._refuse(error)

    def survey(self) -> Survey:
        survey = self._survey
        survey.types |= self._opaque
        for name, tensor in self.tensors.items():
            if tensor.array is None:
                survey.types[name] = tensor_type(tensor.dtype, tensor.shape)
                survey.shapes[name] = tensor.shape
            else:
                survey.arrays[name] = tensor.array
                survey.dequantized.update([name] * isinstance(tensor, Deferred))
        return survey

    def _visit(self, proto: onnx.NodeProto, tensors: Mapping[str, Tensor]) -> Verdict:
        """`tensors` has what the node reads, except for the opaque values."""
        opaque = [name for name in names_read(proto) if name in self._opaque]
        constants = {n for n, t in tensors.items() if t.array is not None or t.sizes is not None}

        def will_be_known(names: Iterable[str]) -> bool:
            return all(name in constants or name in self._measures for name in names)

        kind, verdict = kind_of(proto), Verdict.REFUSED
        has_converter = kind in CONVERTERS or (kind in _ON_CONSTANTS and will_be_known(proto.input))
        try:
            with blaming_node(proto):
                if not has_converter:
                    raise Error("it is not supported")
                for name in filter(self._barred.__contains__, opaque):
                    raise Error(f"its input '{name}': {self._barred[name].message}")
                if not opaque and not self._opset_error:
                    self._define(proto, results := self._convert_node(proto))
                    return _verdict_on(results)
        except (Excess, SizeError):
            raise
        except Error as error:
            self._refuse(error, proto, not has_converter)
        else:
            if not self._opset_error:
                read = proto.input[:1] if kind == "CastLike" else names_read(proto)
                is_measure = kind in ("Shape", "Size") or will_be_known(read)
                verdict = Verdict.MEASURE if is_measure else Verdict.UNSIZED

        types = {name: self._opaque[name] for name in opaque}
        types |= {name: tensor_type(t.dtype, t.shape) for name, t in tensors.items()}
        arrays = {name: t.array for name, t in tensors.items() if t.array is not None}
        named = {label_of(n): n for t in tensors.values() for n in t.shape if is_symbolic(n)}
        for name, type_ in result_types(proto, self._survey.model, types, arrays).items():
            if verdict is Verdict.MEASURE:
                self._measures.add(name)
            with blaming_node(proto):
                self._declare(name, type_, sizes_of(type_, named))
        return verdict

    def _declare(
        self, name: str, type_: onnx.TypeProto, shape: Sequence[int] | None = None
    ) -> None:
        """A value that comes from outside becomes an argument, if its type and size allow that."""
        code, sizes = type_.tensor_type.elem_type, sizes_of(type_) if shape is None else shape
        self._opaque[name] = type_
        try:
            if (kind := type_.WhichOneof("value")) not in ("tensor_type", None):
                raise Error(f"it must be a tensor, but has a {kind}")
            if not code or sizes is None or -1 in sizes or name in self._measures:
                return
            element = element_type(dtype := numpy_type(code))
        except Error as error:
            self._barred[name] = error
            return
        block = self.builder.block
        argument = block.insert_arg(tensor_of(element, sizes), len(block.args))
        argument.name_hint = name_hint(name)
        self.tensors[name] = Tensor.of(argument, dtype)
        del self._opaque[name]

    def _is_defined(self, name: str) -> bool:
        return name in self._opaque or super()._is_defined(name)
