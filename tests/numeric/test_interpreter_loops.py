"""Loops must give the result of running in order, however the interpreter batches them."""

import numpy as np
import pytest
from test_interpreter_cases import run

import convopt
from convopt.runtime.interpreter import loops

A = "memref<12xi32>"
B = "memref<12x12xi32>"
V = "vector<4xi32>"
ROW = "memref<12xi32, strided<[1], offset: ?>>"


@pytest.fixture(autouse=True, params=["in order", "in chunks", "in nested chunks", "at once"])
def batching(request, monkeypatch):
    """These programs are too small to be batched by default."""
    monkeypatch.setattr(loops, "LEAST_WORK", 0)
    most = {"in order": 1, "in chunks": 5, "in nested chunks": 60, "at once": 1 << 16}
    monkeypatch.setattr(loops, "MOST_ELEMENTS", most[request.param])


def program(body, others=""):
    return f"func.func @main(%a: {A}, %b: {B}) {{\n{body}\nreturn }}\n{others}"


def check(body, in_python, others=""):
    random = np.random.default_rng(0)
    arguments = [random.integers(0, 12, shape, np.int32) for shape in (12, (12, 12))]
    expected = [argument.copy() for argument in arguments]
    in_python(*expected)
    run(program(body, others), *arguments)
    for found, wanted in zip(arguments, expected):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("di, dj", [(0, 0), (0, -1), (-1, 0), (-1, 1), (1, -1), (0, 1)])
def test_recurrence(di, dj):
    def in_python(a, b):
        for i in range(1, 11):
            for j in range(1, 11):
                b[i, j] = b[i + di, j + dj] + a[j]

    body = f"""affine.for %i = 1 to 11 {{ affine.for %j = 1 to 11 {{
      %x = affine.load %b[%i + {di}, %j + {dj}] : {B}
      %y = affine.load %a[%j] : {A}
      %s = arith.addi %x, %y : i32
      affine.store %s, %b[%i, %j] : {B} }} }}"""
    check(body, in_python)


def test_indirect_scatter():
    def in_python(a, b):
        for i in range(12):
            for j in range(12):
                a[b[i, j]] = a[b[i, j]] * 3 % 1000 + j

    body = f"""%three = arith.constant 3 : i32
    %limit = arith.constant 1000 : i32
    affine.for %i = 0 to 12 {{ affine.for %j = 0 to 12 {{
      %n = affine.load %b[%i, %j] : {B}
      %k = arith.index_cast %n : i32 to index
      %x = memref.load %a[%k] : {A}
      %p = arith.muli %x, %three : i32
      %r = arith.remsi %p, %limit : i32
      %y = arith.index_cast %j : index to i32
      %s = arith.addi %r, %y : i32
      memref.store %s, %a[%k] : {A} }} }}"""
    check(body, in_python)


def test_overlapping_subviews():
    def in_python(a, b):
        for i in range(9):
            a[i + 3] = a[i + 1] + a[i + 3]

    near, far = (f"memref<9xi32, strided<[1], offset: {offset}>>" for offset in (1, 3))
    body = f"""%near = memref.subview %a[1] [9] [1] : {A} to {near}
    %far = memref.subview %a[3] [9] [1] : {A} to {far}
    affine.for %i = 0 to 9 {{
      %x = affine.load %near[%i] : {near}
      %y = affine.load %far[%i] : {far}
      %s = arith.addi %x, %y : i32
      affine.store %s, %far[%i] : {far} }}"""
    check(body, in_python)


def test_triangular_bounds_with_a_carried_value():
    def in_python(a, b):
        for i in range(12):
            a[i] += sum(b[i, j] for j in range(max(i - 6, 1), min(i, 9), 2))

    body = f"""affine.for %i = 0 to 12 {{
      %first = affine.load %a[%i] : {A}
      %sum = affine.for %j = max affine_map<(i) -> (i - 6, 1)>(%i)
          to min affine_map<(i) -> (i, 9)>(%i) step 2 iter_args(%t = %first) -> (i32) {{
        %x = affine.load %b[%i, %j] : {B}
        %s = arith.addi %t, %x : i32
        affine.yield %s : i32 }}
      affine.store %sum, %a[%i] : {A} }}"""
    check(body, in_python)


def test_branches_guard_their_accesses_and_give_results():
    def in_python(a, b):
        a[:] = [b[i, i - 4] if i >= 4 else b[i + 8, 0] for i in range(12)]

    body = f"""affine.for %i = 0 to 12 {{
      %r = affine.if affine_set<(i) : (i - 4 >= 0)>(%i) -> (i32) {{
        %x = affine.load %b[%i, %i - 4] : {B}
        affine.yield %x : i32
      }} else {{
        %y = affine.load %b[%i + 8, 0] : {B}
        affine.yield %y : i32 }}
      affine.store %r, %a[%i] : {A} }}"""
    check(body, in_python)


def test_each_iteration_has_its_own_scratch_also_in_a_callee():
    def in_python(a, b):
        b[:] = b[:, ::-1].copy()

    reverse = f"""func.func private @reverse(%row: {ROW}) {{
      %t = memref.alloc() : {A}
      memref.copy %row, %t : {ROW} to {A}
      affine.for %j = 0 to 12 {{
        %x = affine.load %t[11 - %j] : {A}
        affine.store %x, %row[%j] : {ROW} }}
      memref.dealloc %t : {A}
      return }}"""
    body = f"""affine.for %i = 0 to 12 {{
      %row = memref.subview %b[%i, 0] [1, 12] [1, 1] : {B} to {ROW}
      func.call @reverse(%row) : ({ROW}) -> () }} {{conv.parallel}}"""
    check(body, in_python, reverse)


def test_select_between_buffers():
    def in_python(a, b):
        rows = [b[n, i] if n < 6 else 7 for i, n in enumerate(a)]
        a[:] = rows

    body = f"""%six = arith.constant 6 : i32
    %sevens = memref.get_global @sevens : {A}
    affine.for %i = 0 to 12 {{
      %n = affine.load %a[%i] : {A}
      %k = arith.index_cast %n : i32 to index
      %row = memref.subview %b[%k, 0] [1, 12] [1, 1] : {B} to {ROW}
      %other = memref.cast %sevens : {A} to {ROW}
      %low = arith.cmpi slt, %n, %six : i32
      %picked = arith.select %low, %row, %other : {ROW}
      %x = affine.load %picked[%i] : {ROW}
      affine.store %x, %a[%i] : {A} }}"""
    check(body, in_python, f'memref.global "private" constant @sevens : {A} = dense<7>')


def test_lanes():
    def in_python(a, b):
        for i in range(12):
            v = b[i, :4].copy()
            picked = v[i % 4]
            v[(i + 1) % 4] = a[i]
            b[i, 4:8] = [v[3], picked, v[0], v[1]]
            a[i] = v.sum() + picked

    v = "vector<4xi32>"
    body = f"""affine.for %i = 0 to 12 {{
      %v = affine.vector_load %b[%i, 0] : {B}, {v}
      %p = affine.apply affine_map<(i) -> (i mod 4)>(%i)
      %q = affine.apply affine_map<(i) -> ((i + 1) mod 4)>(%i)
      %picked = vector.extract %v[%p] : i32 from {v}
      %x = affine.load %a[%i] : {A}
      %w = vector.insert %x, %v[%q] : i32 into {v}
      %all = vector.broadcast %picked : i32 to {v}
      %mixed = vector.shuffle %w, %all [3, 6, 0, 1] : {v}, {v}
      affine.vector_store %mixed, %b[%i, 4] : {B}, {v}
      %sum = vector.reduction <add>, %w, %picked : {v} into i32
      affine.store %sum, %a[%i] : {A} }}"""
    check(body, in_python)


def test_overlapping_vectors_in_scratch():
    def in_python(a, b):
        b[:, 8:] = np.hstack([b[:, :2], b[:, 4:6]])

    body = f"""affine.for %i = 0 to 12 {{
      %t = memref.alloca() : {A}
      %x = affine.vector_load %b[%i, 0] : {B}, {V}
      %y = affine.vector_load %b[%i, 4] : {B}, {V}
      affine.vector_store %x, %t[0] : {A}, {V}
      affine.vector_store %y, %t[2] : {A}, {V}
      %z = affine.vector_load %t[0] : {A}, {V}
      affine.vector_store %z, %b[%i, 8] : {B}, {V} }}"""
    check(body, in_python)


def random_nest(random, has_scratch=False):
    """The same random loop nest in MLIR and in Python. Scratch has only fixed subscripts."""
    mlir, python = [], []

    def index(names):
        terms = [f"%{name} * {random.integers(-1, 3)}" for name in names if random.random() < 0.6]
        return " + ".join([*terms, str(random.integers(12))])

    def element(names):
        if has_scratch and random.random() < 0.5:
            return f"%t[{random.integers(2)}]", A
        if has_scratch:
            return f"%b[%{names[0]}, ({index(names)}) mod 12]", B
        if len(names) > 1 and random.random() < 0.4:
            return f"%b[%{names[0]}, %{names[-1]}]", B
        if random.random() < 0.3:
            return f"%a[({index(names)}) mod 12]", A
        return f"%b[({index(names)}) mod 12, ({index(names)}) mod 12]", B

    def statement(names, indent):
        (x, x_type), (y, y_type), (z, z_type) = (element(names) for _ in range(3))
        n = len(mlir)
        mlir.append(f"%x{n} = affine.load {x} : {x_type}\n%y{n} = affine.load {y} : {y_type}")
        mlir.append(f"%z{n} = arith.subi %x{n}, %y{n} : i32\naffine.store %z{n}, {z} : {z_type}")
        python.append(f"{indent}{z} = {x} - {y}")

    def block(names, indent):
        for _ in range(random.integers(1, 3)):
            kind, name = random.random(), "ijkl"[len(names)]
            if not names or (len(names) < 3 and kind < 0.6):
                count = random.integers(2, 6)
                if names and random.random() < 0.3:
                    bound = f"affine_map<(d) -> (d)>(%{names[-1]})"
                    mlir.append(f"affine.for %{name} = {bound} to {count} {{")
                    python.append(f"{indent}for {name} in range({names[-1]}, {count}):")
                else:
                    mlir.append(f"affine.for %{name} = 0 to {count} {{")
                    python.append(f"{indent}for {name} in range({count}):")
                if has_scratch and not names:
                    mlir.append(f"%t = memref.alloca() : {A}\n%first = affine.load %a[%i] : {A}")
                    mlir.extend(f"affine.store %first, %t[{n}] : {A}" for n in (0, 1))
                    python.append(" t = [a[i]] * 2")
                block([*names, name], indent + " ")
                mlir.append("}")
            elif kind < 0.75:
                test = f"{names[0]} - {names[-1]} * {random.integers(2)} - 1"
                test += random.choice([" >= 0", " == 0"])
                operands = ", ".join(f"%{name}" for name in names)
                mlir.append(f"affine.if affine_set<({', '.join(names)}) : ({test})>({operands}) {{")
                python.append(f"{indent}if {test}:")
                statement(names, indent + " ")
                mlir.append("}")
            else:
                statement(names, indent)

    block([], "")
    return "\n".join(mlir), "\n".join(python).replace("%", "").replace("mod", "%")


@pytest.mark.filterwarnings("ignore:overflow encountered in scalar subtract")
@pytest.mark.parametrize("seed", range(50))
def test_random_nest(seed):
    mlir, python = random_nest(np.random.default_rng(seed), has_scratch=seed >= 30)
    check(mlir, lambda a, b: exec(python, {"a": a, "b": b}))


def error_of(body, others=""):
    with pytest.raises(convopt.Error) as caught:
        run(program(body, others), np.zeros(12, np.int32), np.zeros((12, 12), np.int32))
    return caught.value


ONE = "%one = arith.constant 1 : i32"
ERRORS = {
    "the read of %b[0, 12] is out of bounds": f"""affine.for %i = 0 to 9 {{
      affine.for %j = 0 to 12 {{
      %x = affine.load %b[%i, %j + 1] : {B} }} }}""",
    "the write of %a[-1] is out of bounds": f"""{ONE}
      affine.for %i = 0 to 12 {{
      affine.store %one, %a[7 - %i] : {A} }}""",
    "the read of %b[0, 9..13] is out of bounds": f"""
      affine.for %i = 0 to 12 {{
      %v = affine.vector_load %b[0, %i] : {B}, vector<4xi32> }}""",
    "the view of %b[12, 0..12] is out of bounds": f"""
      affine.for %i = 0 to 13 {{
      %row = memref.subview %b[%i, 0] [1, 12] [1, 1] : {B} to {ROW} }}""",
    "the read of %t[11] finds uninitialised memory": f"""{ONE}  %t = memref.alloca() : {A}
      affine.for %i = 0 to 11 {{ affine.store %one, %t[%i] : {A} }}
      affine.for %j = 0 to 12 {{ %x = affine.load %t[%j] : {A} }}""",
    "the read of %t[1] finds uninitialised memory": f"""{ONE}  %t = memref.alloca() : {A}
      affine.for %i = 0 to 11 {{ affine.store %one, %t[%i] : {A}
      %x = affine.load %t[%i + 1] : {A} }}""",
    "the read of %t[0] finds uninitialised memory": f"""{ONE}  affine.for %i = 0 to 11 {{
      %t = memref.alloca() : {A}  affine.store %one, %t[%i] : {A}
      %x = affine.load %t[0] : {A} }}""",
    "the read of %t[2] finds uninitialised memory": f"""{ONE}  affine.for %i = 0 to 11 {{
      %t = memref.alloca() : {A}  affine.if affine_set<(i) : (8 - i >= 0)>(%i) {{
      affine.store %one, %t[2] : {A} }}  %x = affine.load %t[2] : {A} }}""",
    "the read of %t[2..6] finds uninitialised memory": f"""%t = memref.alloca() : {A}
      %v = affine.vector_load %a[0] : {A}, {V}  affine.vector_store %v, %t[0] : {A}, {V}
      %x = affine.vector_load %t[2] : {A}, {V}""",
    "has a race: %j = 1 writes %t[0], and %j = 0 writes it": f"""{ONE}
      %t = memref.alloca() : {A}
      affine.for %j = 0 to 2 {{ affine.store %one, %t[0] : {A} }} {{conv.parallel}}""",
    "the read of %t[3] comes after %t was deallocated": f"""%t = memref.alloc() : {A}
      memref.dealloc %t : {A}
      %x = affine.load %t[3] : {A}""",
    "%t is deallocated twice": f"""%t = memref.alloc() : {A}
      affine.for %i = 0 to 11 {{
      memref.dealloc %t : {A} }}""",
    "the write of %g[2] would change the constant @sevens": f"""{ONE}
      %g = memref.get_global @sevens : {A}
      affine.store %one, %g[2] : {A}""",
    "cannot execute 'vector.create_mask'": """
      %n = arith.constant 1 : index
      %x = vector.create_mask %n : vector<4xi1>""",
    "has a race: %i = 1 writes %a[1], and %i = 0 reads it": f"""

      affine.for %i = 0 to 11 {{
      %x = affine.load %a[%i + 1] : {A}
      affine.store %x, %a[%i] : {A} }} {{conv.parallel}}""",
    "has a race: %j = 10 writes %b[0, 0], and %j = 0 writes it": f"""{ONE}
      affine.for %i = 0 to 2 {{
      affine.for %j = 0 to 11 {{
      affine.store %one, %b[%i, %j mod 10] : {B} }} {{conv.parallel}} }}""",
}


@pytest.mark.parametrize("message", ERRORS)
def test_the_first_error_is_reported_at_its_op(message):
    error = error_of(ERRORS[message], f'memref.global "private" constant @sevens : {A} = dense<7>')
    assert message in error.message
    assert error.location.line == 4


def test_a_dependence_of_the_loop_around_is_no_race():
    def in_python(a, b):
        for i in range(4):
            a[i : i + 8] += b[i, :8]

    body = f"""affine.for %i = 0 to 4 {{ affine.for %j = 0 to 8 {{
      %x = affine.load %a[%i + %j] : {A}
      %y = affine.load %b[%i, %j] : {B}
      %s = arith.addi %x, %y : i32
      affine.store %s, %a[%i + %j] : {A} }} {{conv.parallel}} }}"""
    check(body, in_python)


def test_a_global_is_shared_by_iterations_and_reset_by_each_run():
    def in_python(a, b):
        a[:] = 5 + np.cumsum(a)

    counter = """memref.global "private" @total : memref<i32> = dense<5>
    func.func private @add(%x: i32) -> i32 {
      %g = memref.get_global @total : memref<i32>
      %t = memref.load %g[] : memref<i32>
      %s = arith.addi %t, %x : i32
      memref.store %s, %g[] : memref<i32>
      return %s : i32 }"""
    body = f"""affine.for %i = 0 to 12 {{
      %x = affine.load %a[%i] : {A}
      %s = func.call @add(%x) : (i32) -> i32
      affine.store %s, %a[%i] : {A} }}"""
    check(body, in_python, counter)
    check(body, in_python, counter)
