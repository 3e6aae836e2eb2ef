"""LLVM IR to machine code for this CPU."""

from functools import cache
from itertools import count
from threading import Lock
from typing import Any

from llvmlite import binding

_machine_lock = Lock()
_library_numbers = count()


@cache
def host_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=2,
        reloc="pic",
        codemodel="small",
    )


def _optimized(llvm_text: str) -> Any:
    machine = host_machine()
    module = binding.parse_assembly(llvm_text, binding.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The schedule decides what is vectorized and unrolled. LLVM allocates registers and tidies.
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return module


def to_object(llvm_text: str) -> bytes:
    with _machine_lock:
        return host_machine().emit_object(_optimized(llvm_text))


@cache
def _linker() -> Any:
    host_machine()
    return binding.create_lljit_compiler()


def link(code: bytes, *symbols: str) -> Any:
    """Load object code. The result gives each symbol's address, and unloads it when dropped."""
    library = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
    for symbol in symbols:
        library.export_symbol(symbol)
    return library.link(_linker(), f"convopt{next(_library_numbers)}")


def host_fingerprint() -> str:
    """All that the machine code depends on besides the IR."""
    cpu = f"{binding.get_host_cpu_name()} {binding.get_host_cpu_features().flatten()}"
    return f"{binding.llvm_version_info} {host_machine().triple} {cpu}"


def to_assembly(llvm_text: str) -> str:
    with _machine_lock:
        return host_machine().emit_assembly(_optimized(llvm_text))
