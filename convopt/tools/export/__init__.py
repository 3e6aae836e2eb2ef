"""`convopt export`: an object file, a header, the weights and an example, for C programs."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from convopt.analysis.calls import entry_function, port_names
from convopt.dialects.views import is_dynamic
from convopt.errors import Error, ignoring_remarks
from convopt.exported.header import checksum
from convopt.model import cache
from convopt.model.build import Builder
from convopt.model.kernels import KernelCompiler
from convopt.model.lowering import lower
from convopt.model.runner import Interface
from convopt.model.scan import scan_module
from convopt.model.workers import Workers
from convopt.runtime.native.codegen import to_bitcode
from convopt.runtime.native.entry import Fallback, Loops, Test, emit_module
from convopt.runtime.native.export.c_interface import to_library
from convopt.runtime.native.export.cpu_check import checkable
from convopt.runtime.native.export.sizes import Span
from convopt.runtime.native.export.weight_file import WeightFile
from convopt.runtime.native.module import ModuleEmitter
from convopt.runtime.native.weights import WeightLayout
from convopt.sizes import nominal
from convopt.target import Target, find_target
from convopt.tools.export.c_sources import c_arrays, c_dimensions, c_name, render, require_c_name
from convopt.tools.export.folder import stamped, write_folder


def _require_static(entry: FuncOp) -> None:
    types = [*entry.function_type.inputs, *entry.function_type.outputs]
    for name, type_ in zip(chain(*port_names(entry)), types):
        if is_dynamic(type_):
            raise Error(
                f"'{name}' is a {type_}, but the arrays of an exported model have fixed sizes "
                "and strides unless they are tensors; write numbers in place of each '?'",
                entry,
            )


def export_model(
    module: ModuleOp,
    labels: Mapping[str, Sequence[Any] | None],
    builder: Builder,
    folder: Path,
    name: str | None,
    stem: str,
) -> None:
    """With no `name`, C code calls the model by `stem`, and the linker by its identity too.

    `labels` has the shapes of the open inputs as the file states them, with their names.
    """
    if name is not None:
        require_c_name(name)
    _require_static(entry_function(module))
    target = checkable(find_target(builder.target))
    loops, emitted = _emit(module, builder, target)
    arrays = c_arrays(Interface.of(loops.module))
    weights = WeightFile(emitted)
    name, prefix = name or c_name(stem), name or f"{c_name(stem)}_{weights.identity:016x}"
    spans = [Span(array.shape, array.port.dtype.itemsize, array.is_written) for array in arrays]
    dimensions = c_dimensions(arrays, labels)
    code = to_library(emitted, loops.entry, weights, spans, list(dimensions), prefix)
    facts = {"name": name, "prefix": prefix, "target": target, "arrays": arrays}
    facts |= {"dimensions": dimensions, "nominal_sizes": list(map(nominal, dimensions))}
    described = ((a.port.dtype.name, a.shape_text(dimensions), a.is_written) for a in arrays)
    facts["checksum"] = checksum(code, described)
    files = {
        "model.o": code,
        "model.h": render("model.h", facts),
        "model.weights": weights.data,
        "main.c": stamped(render("main.c", facts)),
    }
    write_folder(folder, files, editable="main.c")


def _emit(module: ModuleOp, builder: Builder, target: Target) -> tuple[Loops, ModuleEmitter]:
    """A model that scans its inputs also gets its version with plain sums."""
    weights, fallback = WeightLayout(), None
    with Workers() as workers:
        compiler = KernelCompiler(workers, target, to_bitcode, builder.use_cache)
        usual = lower(module.clone(), builder.pinned_passes(), compiler)
        weights.add(usual.module, entry_function(usual.module))
        if usual.scanned:
            with ignoring_remarks():  # They would repeat those of the usual version.
                plain = lower(module, builder.with_plain_sums().pinned_passes(), compiler)
                weights.add(plain.module, entry_function(plain.module))
                scans = [(scan_module(s, target), s) for s in usual.scanned]
                tests = [Test(Loops(m, entry_function(m)), s.position, s.axes) for m, s in scans]
                fallback = Fallback(tests, plain.finish(compiler))
        loops = usual.finish(compiler)
    if builder.use_cache:
        cache.store(compiler.new_entries)
    return loops, emit_module(loops, weights, target, fallback)
