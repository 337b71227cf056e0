"""The records of an additive model's terms and blocks."""

from functools import cache
from typing import Any, override

from lissom._files import codecs
from lissom._files.codecs import BOOL, FLOAT, INT, KEYS, STR, Field, Record, Tuple, float_array
from lissom._files.schema.bases import SPACE
from lissom._files.schema.regression import SHAPE_CONSTRAINTS

FACTOR = Record("factor", "_models.gam.terms.block:FactorCoding", source=STR, levels=KEYS)
THIN_PLATE = Record(
    "thin_plate_basis",
    "_models.gam.terms.thin_plate_basis:ThinPlateBasis",
    center=Field(float_array("dimensions"), "centre"),
    knots=float_array("dimensions", "knots"),
    weights=float_array("knots", "columns"),
    order=codecs.Bounded(INT, 1, 4),
)
THIN_PLATE.add_check(
    "knots",
    "must have 1 to 3 dimensions, fewer than 2 * order",
    lambda basis: basis.knots.size and len(basis.knots) < min(4, 2 * basis.order),
)
BLOCK = Record(
    "gam_block",
    "_models.gam.terms.block:BlockSpec",
    multipliers=Tuple(STR),
    factors=Field(Tuple(FACTOR), "codings"),
    variables=Tuple(STR),
    spaces=Tuple(SPACE),
    center=Field(FLOAT, "centre"),
    random=Field(BOOL, "allows_unseen_levels"),
    thin_plate=Field(THIN_PLATE | None, default=None),
)
BLOCK.add_check(
    "variables",
    "must match the spaces or the thin-plate basis",
    lambda block: (
        len(block.variables)
        == len(block.spaces if block.thin_plate is None else block.thin_plate.centre)
    ),
)
DESIGN_BLOCK = Record(
    "design_block",
    "_kernels.records:DesignBlock",
    size=INT,
    scale=float_array("rows") | None,
    codes=codecs.index_array("rows") | None,
    spaces=Tuple(SPACE),
    xs=Tuple(float_array("rows")),
    columns=Field(float_array("rows", "functions") | None, default=None),
    unseen_scale=float_array("rows") | None,
)


@cache
def _create_term_record(term_type: Any) -> Record:
    record = Record(
        "gam_term",
        "_models.gam.terms.term:Term",
        label=STR,
        block=INT,
        names=Tuple(STR),
        mapping=float_array("functions", "columns"),
        first=INT,
        penalties=float_array() | None,
        lam=Tuple(FLOAT | None),
        df=FLOAT | None,
        null_space_penalty=float_array() | None,
        transform=Field(float_array() | None, default=None),
        level_count=Field(codecs.Bounded(INT, 1), default=1),
        is_eliminated=Field(BOOL, default=False),
        shape=Field(SHAPE_CONSTRAINTS | None, default=None),
        **term_type.stored_fields,
    )
    record.cls = term_type
    return record


class _TermCodec(codecs.Codec):
    """A term of any registered type, whose key in the registry is stored as the field "kind"."""

    kinds = codecs.Choice("lissom._models.gam.terms.registry:TERM_TYPES")

    @override
    def encode(self, value: Any) -> Any:
        term_type: Any = type(value)
        state = _create_term_record(term_type).encode(value)
        state["fields"]["kind"] = self.kinds.encode(term_type)
        return state

    @override
    def decode(self, state: Any, sizes: codecs.Sizes) -> Any:
        fields = dict(state["fields"])
        record = _create_term_record(self.kinds.decode(fields.pop("kind", None), sizes))
        return record.decode(state | {"fields": fields}, sizes)


TERM = _TermCodec()
