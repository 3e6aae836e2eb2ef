"""LLVM IR to machine code for a target, and machine code into this process."""

from collections.abc import Collection, Iterable
from functools import cache
from threading import Lock
from typing import Any

from llvmlite import binding
from llvmlite.binding.newpassmanagers import NewPassManager

from convopt.target import Target, find_target

_machine_lock = Lock()


def _feature_list(target: Target) -> str:
    signed = (("-", target.disabled), ("+", target.features))
    return ",".join(sign + name for sign, names in signed for name in sorted(names))


@cache
def _machine(target: Target) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=_feature_list(target), opt=2, reloc="pic", codemodel="small"
    )


def _optimized(llvm_text: str, machine: Any) -> Any:
    module = binding.parse_assembly(llvm_text, binding.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The schedule decides what is vectorized and unrolled. LLVM allocates registers and tidies each
    # function. The rest of its -O2 gains the benchmark networks nothing. Level 1 would not hoist
    # what unrolling makes invariant, such as an indirect convolution's row pointers.
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = False
    for function in (f for f in module.functions if not f.is_declaration):
        # A run leaves its builder with callbacks to objects that are gone, so none is used twice.
        passes = binding.create_pass_builder(machine, options)
        manager = passes.getFunctionPassManager()
        # Hiding LLVM's warnings with -opt-disable would make each run leak 54 KB.
        manager.run(function, passes)
        # llvmlite's own `close` finds another base class's `_dispose`, and so leaks 70 KB.
        NewPassManager._dispose(manager)
        manager.detach()
    return module


def to_object(llvm_text: str, target: Target) -> bytes:
    with _machine_lock:
        machine = _machine(target)
        return machine.emit_object(_optimized(llvm_text, machine))


def to_bitcode(llvm_text: str, target: Target) -> bytes:
    """Optimized, for `to_one_object`."""
    with _machine_lock:
        return _optimized(llvm_text, _machine(target)).as_bitcode()


def to_one_object(parts: Iterable[bytes], target: Target, hidden: Collection[str]) -> bytes:
    """Link modules of bitcode. The functions named in `hidden` are not seen from outside."""
    context = binding.create_context()
    whole, *others = (binding.parse_bitcode(part, context) for part in parts)
    for other in others:
        whole.link_in(other)
    for function in whole.functions:
        if function.name in hidden:
            function.linkage = "internal"
    with _machine_lock:
        return _machine(target).emit_object(whole)


def to_assembly(llvm_text: str, target: Target) -> str:
    with _machine_lock:
        machine = _machine(target)
        return machine.emit_assembly(_optimized(llvm_text, machine))


def link(objects: Iterable[bytes], *symbols: str) -> Any:
    """Load object code. The result gives each symbol's address, and unloads it when dropped."""
    library = binding.JITLibraryBuilder().add_current_process()
    for code in objects:
        library.add_object_img(code)
    for symbol in symbols:
        library.export_symbol(symbol)
    _machine(find_target("host"))
    # A shared linker would keep a record of every library that it has ever loaded.
    # JITLink keeps an object's code and constants in one block. LLVM's older linker maps them one
    # by one, and aborts if they land further apart than the small code model reaches.
    return library.link(binding.create_lljit_compiler(use_jit_link=True), "convopt")


def fingerprint(target: Target) -> str:
    """All that the machine code depends on besides the IR."""
    return f"{binding.llvm_version_info} {target} {_feature_list(target)}"
