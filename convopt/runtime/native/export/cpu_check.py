"""Code that asks the CPU whether it has a target's features."""

from dataclasses import replace
from typing import Any

from llvmlite import ir

from convopt.runtime.native.plain_builder import PlainBuilder, add_attributes
from convopt.runtime.native.types import BIT, INDEX, INT32, POINTER, Value, call_external
from convopt.target import Target

_EAX, _EBX, _ECX, _EDX = range(4)
# The bit of each feature, by the leaf, the subleaf and the register of `cpuid`.
_CPUID = {
    (1, 0, _EDX): {"cx8": 8, "cmov": 15, "mmx": 23, "fxsr": 24, "sse": 25, "sse2": 26},
    (1, 0, _ECX): {
        **{"sse3": 0, "ssse3": 9, "fma": 12, "cx16": 13, "sse4.1": 19, "sse4.2": 20, "crc32": 20},
        **{"movbe": 22, "popcnt": 23, "xsave": 27, "avx": 28, "f16c": 29},
    },
    (7, 0, _EBX): {
        **{"bmi": 3, "avx2": 5, "bmi2": 8, "avx512f": 16, "avx512dq": 17, "avx512cd": 28},
        **{"avx512bw": 30, "avx512vl": 31},
    },
    (7, 0, _ECX): {"avx512vbmi": 1, "avx512vbmi2": 6, "gfni": 8, "avx512vnni": 11},
    (7, 0, _EDX): {"avx512fp16": 23},
    (7, 1, _EAX): {"avxvnni": 4, "avx512bf16": 5},
    (0x80000001, 0, _ECX): {"sahf": 0, "lzcnt": 5, "prfchw": 8},
    (0x80000001, 0, _EDX): {"64bit": 29},
}
# The bits of XCR0 by which the operating system says that it saves the wider registers.
_SAVED_STATE = {"avx": 0b110, "avx512f": 0b11100110}
_AT_HWCAP = 16
_HWCAP = {"fp-armv8": 0, "neon": 1, "dotprod": 20}

# LLVM has no intrinsic for `cpuid`, and llvmlite reads inline assembly only for the machine that it
# runs on. So this is the function cpuid(leaf, subleaf, registers) in bytes.
_CPUID_CODE = bytes.fromhex(
    "4989d0 4989d9"  # mov r8, rdx; mov r9, rbx
    "89f8 89f1 0fa2"  # mov eax, edi; mov ecx, esi; cpuid
    "418900 41895804 41894808 4189500c"  # mov [r8], eax; and ebx, ecx and edx after it
    "4c89cb"  # mov rbx, r9
)


def checkable(target: Target) -> Target:
    """Without the features that `emit_cpu_check` cannot ask for. Only `host` has any."""
    if target.architecture == "aarch64":
        return replace(target, cpu="generic")
    known = target.features & {name for bits in _CPUID.values() for name in bits}
    return replace(target, features=known, disabled=target.disabled | (target.features - known))


def run_on_any_cpu(function: Any, target: Target) -> None:
    """For a function that may be called before the check, or after it has failed."""
    cpu = "generic" if target.architecture == "aarch64" else "x86-64"
    add_attributes(function, f'"target-cpu"="{cpu}"', '"target-features"=""')


def emit_cpu_check(module: Any, target: Target) -> Any:
    """A function that tells whether this CPU has all of the target's features."""
    b = PlainBuilder(module, "cpu.fits", ir.FunctionType(BIT, []))
    run_on_any_cpu(b.function, target)
    if target.architecture != "aarch64":
        _ask_cpuid(b, target)
    elif "linux" in target.triple:  # Every Arm Mac has them all.
        _require(b, call_external(b, "getauxval", INDEX, INDEX(_AT_HWCAP)), _mask(_HWCAP, target))
    b.ret(BIT(1))
    return b.function


def _mask(bits: dict[str, int], target: Target) -> int:
    return sum({1 << bit for name, bit in bits.items() if name in target.features})


def _require(b: PlainBuilder, word: Value, mask: int) -> None:
    b.return_if(b.test(b.and_(word, word.type(mask)), "!=", mask), False)


def _ask_cpuid(b: Any, target: Target) -> None:
    cpuid, registers = _emit_cpuid(b.module), b.alloca(INT32, 4)
    registers.type = POINTER

    def ask(leaf: int, subleaf: int, register: int) -> Value:
        b.call(cpuid, [INT32(leaf), INT32(subleaf), registers])
        return b.load(b.at(registers, 4 * register), typ=INT32)

    for (leaf, subleaf, register), bits in _CPUID.items():
        if mask := _mask(bits, target):
            last_leaf = ask(leaf & 0x80000000, 0, _EAX)
            b.return_if(b.icmp_unsigned("<", last_leaf, INT32(leaf)), False)
            _require(b, ask(leaf, subleaf, register), mask)
    for feature, mask in _SAVED_STATE.items():
        if feature in target.features:  # The bit of "xsave" has shown that this may be executed.
            _require(b, call_external(b, "llvm.x86.xgetbv", INDEX, INT32(0)), mask)


def _emit_cpuid(module: Any) -> Any:
    b = PlainBuilder(module, "cpu.id", ir.FunctionType(ir.VoidType(), [INT32, INT32, POINTER]))
    code = ir.Constant.literal_array([ir.IntType(8)(byte) for byte in _CPUID_CODE])
    add_attributes(b.function, "naked", "noinline", "optnone", f"prologue {code}")
    b.ret_void()
    return b.function
