"""Seeded damage to text, ONNX models and JSON. Most of it is slight, so as to get far."""

import copy
import re

import numpy as np
from google.protobuf.message import Message
from onnx import numpy_helper

NUMBERS = (0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 17, -1, -1, -3, 64, 2**31, 2**63 - 1, -(2**63))
ELEMENTS = ("f16", "bf16", "f32", "f64", "i1", "i4", "i8", "ui8", "i32", "i64", "index")
_PUNCTUATION = (*"(){}[]<>,:=?*-\"'%@#!^\\\n\0é", "->", "0x", "1e999", "nan", "9" * 30)
_TOKEN = re.compile(r"\s+|(?<![A-Za-wyz])x|\d+|[%@^#!]?[A-Za-z_][\w.-]*|[%@^]\w+|.", re.DOTALL)
_JSON = (None, True, "", "x", "\ud800", 0.5, float("nan"), 10**30, [], [[]], {}, *NUMBERS)


def tokens_of(text):
    return _TOKEN.findall(text)


def _class_of(token):
    if token.isdecimal():
        return "number"
    if token in ELEMENTS:
        return "element"
    return ("op" if "." in token else "word") if token[0].isalpha() else token[0]


def _replacement(token, tokens, vocabulary, random):
    """Another token of its class."""
    if (kind := _class_of(token)) == "number":
        return str(random.choice((*NUMBERS, int(token) + 1, int(token) - 1, int(token) * 2)))
    if kind == "element":
        return random.choice(ELEMENTS)
    if kind not in ("op", "word", "%", "@"):
        return random.choice(_PUNCTUATION)
    pool = vocabulary if kind in ("op", "word") and random.random() < 0.5 else tokens
    return random.choice([other for other in pool if _class_of(other) == kind] or [token])


def mutate_text(text, vocabulary, random, separator="\n"):
    for _ in range(random.choice((1, 1, 1, 1, 1, 2, 3))):
        tokens, lines = tokens_of(text) or [" "], text.split(separator)
        wanted = random.choice(
            ("number", "number", "number", "%", "%", "element", "op", "word", "")
        )
        places = [n for n, token in enumerate(tokens) if _class_of(token) == wanted]
        at = random.choice(places or range(len(tokens)))
        old, new = tokens[at], _replacement(tokens[at], tokens, vocabulary, random)
        line, other = random.randrange(len(lines)), random.randrange(len(lines))
        match random.choices(("one", "all", "drop", "add", "lines", "cut"), (10, 12, 1, 1, 3, 0.2))[
            0
        ]:
            case "one":
                tokens[at] = new
            case "all":
                tokens = [new if token == old else token for token in tokens]
            case "drop":
                del tokens[at : at + random.choice((1, 1, 2, 3))]
            case "add":
                tokens[at:at] = random.choice(([random.choice(_PUNCTUATION)], tokens[at : at + 3]))
            case "lines":
                lines[other:other] = [lines.pop(line) if random.random() < 0.7 else lines[line]]
                tokens = [separator.join(lines[:line] + lines[line + random.randrange(2) :])]
            case "cut":
                del tokens[at:]
        text = "".join(tokens)
    return text


def mutate_bytes(data, random):
    at = random.randrange(len(data))
    return data[:at] + random.randbytes(random.randrange(3)) + data[at + random.randrange(3) :]


def _messages(message):
    yield message
    for _, value in message.ListFields():
        for item in [value] if isinstance(value, Message | str | bytes | int | float) else value:
            if isinstance(item, Message):
                yield from _messages(item)


def _mutate_field(message, words, random):
    field, value = random.choice(message.ListFields())

    def another(old):
        if isinstance(old, str | bytes):
            word = random.choice(words)
            return word if isinstance(old, str) else word.encode()
        if isinstance(old, float):
            return random.choice((0.0, -1.0, 0.5, 3.0, 1e30, float("inf"), float("nan")))
        is_wide = field.cpp_type == field.CPPTYPE_INT64
        return random.choice(NUMBERS) if is_wide else random.randrange(2 if field.enum_type else 27)

    if isinstance(value, Message) or random.random() < 0.1:
        message.ClearField(field.name)
    elif isinstance(value, str | bytes | int | float):
        setattr(message, field.name, another(value))
    elif (choice := random.random()) < 0.2:
        del value[random.randrange(len(value))]
    elif choice < 0.4 or isinstance(value[0], Message):
        value.append(copy.copy(random.choice(value)))
    else:
        value[random.randrange(len(value))] = another(value[0])


def _mutate_tensor(tensor, random):
    array = numpy_helper.to_array(tensor).copy()
    if array.size:
        array.flat[random.randrange(array.size)] = np.array(random.choice(NUMBERS)).astype(
            array.dtype
        )
    changed = random.choice((array, array, array.ravel()[1:], array[None], array.astype("f8")))
    tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))


def mutate_model(original, operators, random):
    """The bytes of a file."""
    if random.random() < 0.1:
        return mutate_bytes(original.SerializeToString(), random)
    model = copy.deepcopy(original)
    nodes, tensors = model.graph.node, model.graph.initializer
    words = ["", "SAME_UPPER", "VALID", *(name for node in nodes for name in node.input)]
    if tensors and random.random() < 0.25:
        _mutate_tensor(random.choice(tensors), random)
    elif random.random() < 0.25:
        random.choice(nodes).op_type = random.choice(operators)
    else:
        for _ in range(random.choice((1, 1, 2))):
            filled = [message for message in _messages(model) if message.ListFields()]
            _mutate_field(random.choice(filled), words, random)
    return model.SerializeToString()


def mutate_json(value, random):
    if not isinstance(value, dict | list) or not value or random.random() < 0.05:
        return random.choice(_JSON)
    value = copy.copy(value)
    # Mostly towards the last field, which is where the records and their choices are.
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = keys[-1] if random.random() < 0.5 else random.choice(keys)
    if random.random() < 0.1:
        del value[key]
    else:
        value[key] = mutate_json(value[key], random)
    return value
