"""The error codes of an exported model."""

from enum import IntEnum


class Status(IntEnum):
    ARGUMENT = 1
    CPU = 2
    MEMORY = 3
    THREADS = 4
    READ = 5
    FORMAT = 6
    VERSION = 7
    OTHER_MODEL = 8
    TRUNCATED = 9
    DAMAGED = 10
    WORKSPACE = 11
    OVERLAP = 12
    SIZE = 13
    CHECK = 100


MESSAGES = {
    Status.ARGUMENT: "a pointer is null, or the number of threads is out of range",
    Status.CPU: "this CPU lacks instructions of the target that the model was exported for",
    Status.MEMORY: "out of memory",
    Status.THREADS: "cannot start that many threads",
    Status.READ: "cannot read the weight file",
    Status.FORMAT: "this is not a weight file",
    Status.VERSION: "the weight file has another version of the format",
    Status.OTHER_MODEL: "the weight file belongs to another model, or to another export of it",
    Status.TRUNCATED: "the weight file is truncated",
    Status.DAMAGED: "the weight file is damaged",
    Status.WORKSPACE: "the workspace is too small",
    Status.OVERLAP: "an array that is written overlaps another one, or the workspace",
    Status.SIZE: "the model cannot take these sizes; model.h says which it can",
    Status.CHECK: "a run-time check failed; each check has a code above this one",
}
