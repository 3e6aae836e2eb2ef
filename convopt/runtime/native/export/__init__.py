"""A model as one object file with a C interface: the JIT's code, its thread pool, and a loader."""
