"""`convopt export`: an object file, a header, the weights and an example, for C programs."""

from itertools import chain
from pathlib import Path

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
from convopt.runtime.native.entry import Fallback, Loops, emit_module
from convopt.runtime.native.export.c_interface import Span, to_library
from convopt.runtime.native.export.cpu_check import checkable
from convopt.runtime.native.export.weight_file import WeightFile
from convopt.runtime.native.module import ModuleEmitter
from convopt.runtime.native.weights import WeightLayout
from convopt.target import Target, find_target
from convopt.tools.export.c_sources import c_arrays, c_name, render, require_c_name
from convopt.tools.export.folder import stamped, write_folder


def _require_static(entry: FuncOp) -> None:
    types = [*entry.function_type.inputs, *entry.function_type.outputs]
    for name, type_ in zip(chain(*port_names(entry)), types):
        if is_dynamic(type_):
            raise Error(
                f"'{name}' is a {type_}, but the arrays of an exported model have fixed sizes "
                "and strides; write numbers in place of each '?'",
                entry,
            )


def export_model(
    module: ModuleOp, builder: Builder, folder: Path, name: str | None, stem: str
) -> None:
    """With no `name`, C code calls the model by `stem`, and the linker by its identity too."""
    if name is not None:
        require_c_name(name)
    _require_static(entry_function(module))
    target = checkable(find_target(builder.target))
    loops, emitted = _emit(module, builder, target)
    arrays = c_arrays(Interface.of(loops.module))
    weights = WeightFile(emitted)
    name, prefix = name or c_name(stem), name or f"{c_name(stem)}_{weights.identity:016x}"
    spans = [Span(array.size, array.is_written) for array in arrays]
    code = to_library(emitted, weights, spans, prefix)
    facts = {"name": name, "prefix": prefix, "target": target, "arrays": arrays}
    facts["checksum"] = checksum(code, [(array.port, array.is_written) for array in arrays])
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
                scans = {s.position: scan_module(s, target) for s in usual.scanned}
                tests = {at: Loops(scan, entry_function(scan)) for at, scan in scans.items()}
                fallback = Fallback(tests, plain.finish(compiler))
        loops = usual.finish(compiler)
    if builder.use_cache:
        cache.store(compiler.new_entries)
    return loops, emit_module(loops, weights, target, fallback)
