"""Recognising a convolution in a sum of products, from its subscripts alone.

A subscript `o * stride + k * dilation` is a spatial axis. Every other loop gets its role from the
operands that it subscripts:

                 image  filter  result
    batch          x              x
    group          x      x       x
    filter                x       x
    channel        x      x

A role may have no loop or several, so grouped and depthwise forms need no code of their own.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.ir import Attribute, SSAValue

from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.conv.geometry import SPATIAL_LETTERS, Axis
from convopt.dialects.conv.settings import Settings
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index, delinearize, linearize
from convopt.dialects.types import element_bytes, element_of, is_float, shape_of, tensor_of
from convopt.frontend.linalg.elementwise import compute
from convopt.frontend.linalg.folding import as_constant, is_constant
from convopt.frontend.linalg.moves import whole, window
from convopt.frontend.linalg.nest import Nest
from convopt.frontend.linalg.producers import (
    Padding,
    padding_of,
    span_of,
    substituted,
    through_moves,
)
from convopt.frontend.linalg.transposed import convert_transposed


@dataclass(frozen=True)
class _Slide:
    """The dimension of the image that the loops `output` and `tap` subscript together."""

    dimension: int
    output: str
    tap: str
    axis: Axis


@dataclass(frozen=True)
class _Regrouping:
    """Between a linalg operand and the tensor that `conv.convolution` takes in its place."""

    dimensions: Mapping[str, int]
    """Of the linalg operand: the loop that subscripts each, and its extent."""
    letters: Mapping[str, Sequence[str]]
    """For each letter of the layout, the dimensions that merge into it."""

    @property
    def layout(self) -> dict[str, int]:
        """The letters and their extents, in the order that moves no element if there is one."""
        order = list(self.dimensions)
        place = {x: order.index(loops[-1]) if loops else -1 for x, loops in self.letters.items()}
        if "f" in place and not self.letters["c"]:
            place["c"] = place["f"]  # Gives the usual hwcf, where a depthwise filter is hwc.
        return {x: prod(self._extents(x)) for x in sorted(place, key=place.__getitem__)}

    def _extents(self, letter: str) -> list[int]:
        return [self.dimensions[loop] for loop in self.letters[letter]]

    def read(self, tensor: SSAValue) -> Read:
        """An element of the linalg operand, subscripted by the layout's letters."""
        indices: dict[str, Index] = {}
        for letter, loops in self.letters.items():
            parts = [Index.of(letter)]
            parts = parts if len(loops) == 1 else delinearize(parts[0], self._extents(letter))
            indices.update(zip(loops, parts))
        return Read(tensor, [indices[loop] for loop in self.dimensions])

    def merge(self, builder: Builder, tensor: SSAValue) -> SSAValue:
        return window(builder, self.read(tensor), self.layout)

    def split(self, builder: Builder, tensor: SSAValue) -> SSAValue:
        subscripts = [
            linearize([Index.of(loop) for loop in self.letters[x]], self._extents(x))
            for x in self.layout
        ]
        return window(builder, Read(tensor, subscripts), self.dimensions)


def convert_convolution(
    builder: Builder, nest: Nest, image: Read, filter_: Read, addend: SSAValue | None
) -> SSAValue | None:
    """`addend` plus the convolution; None if the nest is no convolution of `image`."""
    if not (slides := _find_slides(nest, image)):
        return None
    in_image = [index.single_term for index in image.subscripts]
    for slide in slides:
        in_image[slide.dimension] = slide.output
    in_filter = [index.single_term for index in filter_.subscripts]
    outputs = {slide.axis.letter: [slide.output] for slide in slides}
    taps = {slide.axis.letter: [slide.tap] for slide in slides}
    plain = [x for x in nest.loops if [x] not in outputs.values()]
    batch = [x for x in plain if x in in_image and x not in in_filter]
    groups = [x for x in plain if x in in_image and x in in_filter]
    filters = [x for x in plain if x not in in_image]
    channels = [x for x in nest.reduced if [x] not in taps.values()]
    image_letters = {"n": batch, "c": groups + channels, **outputs}
    filter_letters = {"c": channels, "f": groups + filters, **taps}
    for found, letters in ((in_image, image_letters), (in_filter, filter_letters)):
        if Counter(found) != Counter(loop for loops in letters.values() for loop in loops):
            return None

    padding, sizes = _absorb_padding(nest, image.tensor, slides)
    image_form = _Regrouping(dict(zip(in_image, sizes)), image_letters)
    filter_form = _Regrouping(dict(zip(in_filter, shape_of(filter_.tensor))), filter_letters)
    result_form = _Regrouping(nest.loops, {"n": batch, "c": groups + filters, **outputs})
    total = nest.yielded.type
    settings = Settings(
        layouts=["".join(form.layout) for form in (image_form, filter_form, result_form)],
        strides=[slide.axis.stride for slide in slides],
        dilations=[slide.axis.dilation for slide in slides],
        pads=[side[s.dimension] for side in (padding.before, padding.after) for s in slides],
        groups=prod(nest.loops[loop] for loop in groups),
        pad_value=padding.value,
        accumulator=total if element_bytes(total) >= 4 else None,
    )
    operands = image_form.merge(builder, padding.source), filter_form.merge(builder, filter_.tensor)
    extra = None if addend is None else result_form.read(addend)
    return result_form.split(
        builder, _convolve(builder, *operands, settings, extra, result_form.layout, total)
    )


def convert_pointwise(
    builder: Builder, nest: Nest, rows: Read, matrix: Read, addend: SSAValue | None
) -> SSAValue | None:
    """`addend` plus the product; None unless `matrix` is a constant one of floats.

    Such a matrix is a filter of one tap, and gets packed like one. The rows are the pixels.
    """
    extents, total = nest.body.loops, nest.yielded.type
    in_rows, in_matrix = (
        [i.single_term for i in read.subscripts if span_of(i, extents) != (0, 0)]
        for read in (rows, matrix)
    )
    pixels = [x for x in nest.loops if x in in_rows]
    filters = [x for x in nest.loops if x in in_matrix]
    channels = [x for x in nest.reduced if extents[x] != 1]
    roles = ((in_rows, pixels + channels), (in_matrix, filters + channels))
    is_product = all(Counter(found) == Counter(wanted) for found, wanted in roles)
    is_product &= Counter(pixels + filters) == Counter(x for x, n in nest.loops.items() if n != 1)
    is_filter = (
        is_constant(matrix.tensor) and is_float(total) and element_of(matrix.tensor) == total
    )
    if not (is_product and is_filter and channels and element_of(rows.tensor) == total):
        return None

    def regrouped(read: Read, **letters: Sequence[str]) -> tuple[Read, Loops]:
        loops = {x: prod(extents[loop] for loop in merged) for x, merged in letters.items()}
        places = dict.fromkeys([*extents, *nest.loops], Index())
        for x, merged in letters.items():
            places.update(zip(merged, delinearize(Index.of(x), [extents[loop] for loop in merged])))
        return substituted(read, places, loops), loops

    # The filter's layout is chosen so that no weight moves.
    matrix = through_moves(matrix, extents)
    is_transposed = matrix.subscripts[-1].uses(channels[-1])
    order = (
        {"f": filters, "c": channels, "w": []}
        if is_transposed
        else {"w": [], "c": channels, "f": filters}
    )
    image = window(builder, *regrouped(rows, n=[], w=pixels, c=channels))
    filter_ = window(builder, *regrouped(matrix, **order))
    extra, loops = regrouped(whole(addend or image, nest.loops), n=[], w=pixels, c=filters)
    settings = Settings(layouts=["nwc", "".join(order)])
    product = _convolve(builder, image, filter_, settings, addend and extra, loops, total)
    flat = (
        linearize(list(map(Index.of, role)), [extents[x] for x in role])
        for role in (pixels, filters)
    )
    return window(builder, Read(product, [Index(), *flat]), nest.loops)


def _convolve(
    builder: Builder,
    image: SSAValue,
    filter_: SSAValue,
    settings: Settings,
    addend: Read | None,
    loops: Loops,
    total: Attribute,
) -> SSAValue:
    """`loops` are the letters of the result's layout, and subscript `addend`."""
    result = tensor_of(total, loops.values())
    if transposed := convert_transposed(builder, image, filter_, settings, result):
        reads = [whole(transposed, loops), addend]
        return compute(builder, reads, loops, arith.AddfOp) if addend else transposed
    # A convolution reads any layout, so it need not wait for a transpose.
    letters = dict(zip(settings.layouts[0], shape_of(image)))
    stored = through_moves(whole(image, letters), letters)
    spare = (x for x, n in letters.items() if n == 1 and Index.of(x) not in stored.subscripts)
    order = [next(spare, "") if index == 0 else index.single_term for index in stored.subscripts]
    if Counter(order) == Counter(list(letters)):
        image = stored.tensor
        settings = replace(settings, layouts=["".join(order), settings.layouts[1], "".join(loops)])
    extras = [through_moves(addend, loops)] if addend else []
    op = ConvolutionOp.get(image, as_constant(builder, filter_), settings, extras, result=result)
    return builder.insert(op).result


def _find_slides(nest: Nest, image: Read) -> list[_Slide]:
    """Empty unless there are one to three, each with two loops of its own."""
    sliding = {d: index for d, index in enumerate(image.subscripts) if len(index.terms) == 2}
    slides: list[_Slide] = []
    for letter, (dimension, index) in zip(SPATIAL_LETTERS.get(len(sliding), ""), sliding.items()):
        output, tap = sorted(index.terms, key=nest.reduced.__contains__)
        stride, dilation = index.terms[output], index.terms[tap]
        is_window = output in nest.loops and tap in nest.reduced and min(stride, dilation) > 0
        if index.constant or not is_window:
            return []
        size = shape_of(image.tensor)[dimension]
        axis = Axis(letter, size, nest.reduced[tap], stride, dilation)
        slides.append(_Slide(dimension, output, tap, axis))
    is_distinct = len({loop for s in slides for loop in (s.output, s.tap)}) == 2 * len(slides)
    return slides if is_distinct else []


def _absorb_padding(
    nest: Nest, image: SSAValue, slides: Sequence[_Slide]
) -> tuple[Padding, Sequence[int]]:
    """The padding that the convolution can do itself, and how much of its source to use."""
    if any(slide.axis.output != nest.loops[slide.output] for slide in slides):
        # linalg lets the result be smaller than the image allows. Cut off what is never read.
        sizes = list(shape_of(image))
        for slide in slides:
            sizes[slide.dimension] = (
                nest.loops[slide.output] - 1
            ) * slide.axis.stride + slide.axis.span
        return Padding.none(image), sizes
    padding = padding_of(image)
    if padding.has_gaps or not padding.dimensions <= {slide.dimension for slide in slides}:
        padding = Padding.none(image)
    return padding, shape_of(padding.source)
