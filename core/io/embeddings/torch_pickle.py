"""Parsing the index that ``torch.save`` writes, without unpickling it.

The index is a pickle program. Its opcodes are disassembled, and only those that build plain data
are followed. Nothing that the file names is imported or called.
"""

import pickletools
from dataclasses import dataclass
from typing import Any

from trajleak.core.errors import InputError

_LITERAL_OPCODES = frozenset(
    ["BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"]
)
_CONSTANT_BY_OPCODE = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
#: The number of stack items that an opcode consumes, above any container that it extends.
_OPERAND_COUNTS = {
    "TUPLE1": 1,
    "TUPLE2": 2,
    "TUPLE3": 3,
    "APPEND": 1,
    "SETITEM": 2,
    "REDUCE": 2,
    "STACK_GLOBAL": 2,
    "BUILD": 1,
}
_MARKED_OPCODES = ("TUPLE", "APPENDS", "SETITEMS")
#: A storage's persistent id stays a tuple, and BUILD sets attributes that are not needed.
_IGNORED_OPCODES = ("PROTO", "FRAME", "STOP", "BINPERSID", "BUILD")


@dataclass(frozen=True)
class TensorRecord:
    """A view of the archive entry ``data/<storage_key>``. `offset` and `strides` count elements."""

    storage_type: str
    storage_key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def parse_torch_pickle(program: bytes) -> object:
    """Return the dicts, lists, tuples, scalars and `TensorRecord` objects that `program` describes.

    Raises
    ------
    InputError
        If it describes any other object. A malformed program raises a built-in exception.
    """
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, object] = {}
    for opcode, argument, _ in pickletools.genops(program):
        name = opcode.name
        start = (
            marks.pop() if name in _MARKED_OPCODES else len(stack) - _OPERAND_COUNTS.get(name, 0)
        )
        operands = stack[start:]
        del stack[start:]
        if name == "MARK":
            marks.append(len(stack))
        elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name.startswith("APPEND"):
            stack[-1].extend(operands)
        elif name.startswith("SETITEM"):
            # Hashing a deeply nested tuple would overflow the C stack.
            if not all(isinstance(key, str | int) for key in operands[::2]):
                raise _make_object_error("a dict key that is neither text nor an integer")
            stack[-1].update(zip(operands[::2], operands[1::2], strict=True))
        elif name not in _IGNORED_OPCODES:
            stack.append(_build_value(name, argument, operands))
    return stack.pop()


def _build_value(opcode_name: str, argument: object, operands: list[Any]) -> object:
    if opcode_name in _LITERAL_OPCODES or opcode_name == "GLOBAL":
        return argument
    if opcode_name in _CONSTANT_BY_OPCODE:
        return _CONSTANT_BY_OPCODE[opcode_name]
    if "TUPLE" in opcode_name:
        return tuple(operands)
    match opcode_name, operands:
        case "EMPTY_LIST", _:
            return []
        case ("EMPTY_DICT", _) | ("REDUCE", ["collections OrderedDict", ()]):
            return {}
        case "STACK_GLOBAL", [str(module), str(attribute)]:
            return f"{module[:100]} {attribute[:100]}"
        case "REDUCE", ["torch._utils _rebuild_parameter", (tensor, _, _)]:
            return tensor
        case "REDUCE", [
            "torch._utils _rebuild_tensor_v2",
            ((_, str(storage_type), str(key), _, _), int(offset), shape, strides, _, _),
        ] if all(isinstance(size, int) for size in (*shape[:65], *strides[:65])):
            return TensorRecord(storage_type.removeprefix("torch "), key, offset, shape, strides)
        case "REDUCE", [str(function), _]:
            raise _make_object_error(f"a call to {function[:60]!r}")
    raise _make_object_error(f"the pickle opcode {opcode_name}")


def _make_object_error(subject: str) -> InputError:
    return InputError(
        f"It holds {subject}. Only tensors and lists of ids are read, since unpickling can run "
        'code. Save torch.save({"trip_id": [str(i) for i in ids], "embedding": tensor}, path).'
    )
