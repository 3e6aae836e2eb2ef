"""The native back end: loop IR to LLVM IR to machine code, loaded into this process."""

from convopt.runtime.native.executable import Executable
from convopt.runtime.native.program import Program, build_program

__all__ = ["Executable", "Program", "build_program"]
