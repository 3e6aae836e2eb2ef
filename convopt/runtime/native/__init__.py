"""The native back end: loop IR to LLVM IR to machine code, loaded into this process."""
