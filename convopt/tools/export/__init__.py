"""`convopt export`: an object file, a header, the weights and an example, for C programs."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from convopt.analysis.calls import entry_function
from convopt.errors import ignoring_remarks
from convopt.model.build import Builder
from convopt.model.runner import Interface
from convopt.model.scan import scan_module
from convopt.runtime.native.entry import Fallback, emit_module
from convopt.runtime.native.export.c_interface import Span, to_library
from convopt.runtime.native.export.cpu_check import checkable
from convopt.runtime.native.export.weight_file import WeightFile
from convopt.target import find_target
from convopt.tools.export.c_sources import c_arrays, c_name, render, require_c_name
from convopt.tools.export.folder import stamped, write_folder


def export_model(
    module: ModuleOp, builder: Builder, folder: Path, name: str | None, stem: str
) -> None:
    """With no `name`, C code calls the model by `stem`, and the linker by its identity too."""
    if name is not None:
        require_c_name(name)
    target = checkable(find_target(builder.target))
    (loops, scanned), fallback = builder.lower(module.clone()), None
    if scanned:
        with ignoring_remarks():  # They would repeat those of the usual version.
            plain, _ = builder.with_plain_sums().lower(module)
        fallback = Fallback({s.position: scan_module(s, target) for s in scanned}, plain)
    arrays = c_arrays(Interface.of(loops))
    emitted = emit_module(loops, entry_function(loops), target, fallback)
    weights = WeightFile(emitted)
    name, prefix = name or c_name(stem), name or f"{c_name(stem)}_{weights.identity:016x}"
    facts = {"name": name, "prefix": prefix, "target": target, "arrays": arrays}
    spans = [Span(array.size, array.is_written) for array in arrays]
    files = {
        "model.o": to_library(emitted, weights, spans, prefix),
        "model.h": render("model.h", facts),
        "model.weights": weights.data,
        "main.c": stamped(render("main.c", facts)),
    }
    write_folder(folder, files, editable="main.c")
