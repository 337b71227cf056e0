"""The registry of response families. Each family is defined in a module of this package."""

from copy import replace
from numbers import Real

from lissom._glm.families.base import DevianceTerms, Family
from lissom._glm.families.beta import Beta
from lissom._glm.families.binomial import Binomial, encode_binary_labels
from lissom._glm.families.gamma import Gamma
from lissom._glm.families.gaussian import Gaussian
from lissom._glm.families.negative_binomial import NegativeBinomial
from lissom._glm.families.poisson import Poisson
from lissom._glm.families.quasi_binomial import QuasiBinomial
from lissom._glm.families.quasi_poisson import QuasiPoisson
from lissom._glm.families.student_t import StudentT
from lissom._glm.families.tweedie import Tweedie
from lissom._run.validation import InputError, check_range, validate_choice

__all__ = [
    "FAMILIES",
    "DevianceTerms",
    "Family",
    "check_family_has_theta",
    "encode_binary_labels",
    "get_family",
]

FAMILIES: frozendict[str, Family] = frozendict(
    (cls.name, cls(cls.links[0]))
    for cls in (
        Gaussian,
        Binomial,
        Poisson,
        Gamma,
        NegativeBinomial,
        QuasiPoisson,
        QuasiBinomial,
        Tweedie,
        Beta,
        StudentT,
    )
)
# Spellings of R that differ from a name by more than letter case and underscores.
R_NAMES = frozendict(nb="negative_binomial", tw="tweedie", betar="beta", scat="student_t")


def get_family(family: object, link: object = None, theta: object = None) -> Family:
    """Return a family with its link, and with a fixed theta unless that is None."""
    result = FAMILIES[validate_choice(_normalise_name(family), "family", FAMILIES)]
    if link is not None:
        links = {each.name: each for each in result.links}
        name = link.lower() if isinstance(link, str) else link
        label = f"link for family={result.name!r}"
        result = replace(result, link=links[validate_choice(name, label, links)])
    if theta is None:
        return result
    check_family_has_theta(result)
    if not isinstance(theta, Real):
        raise TypeError(f"theta must be a number, but got {theta!r:.80}.")
    check_range(float(theta), f"theta for family={result.name!r}", *result.theta_range)
    return replace(result, theta=float(theta))


def check_family_has_theta(family: Family) -> None:
    if not family.has_theta:
        names = ", ".join(repr(name) for name, each in FAMILIES.items() if each.has_theta)
        raise InputError(f"theta requires a family among {names}, but got family={family.name!r}.")


def _normalise_name(family: object) -> object:
    if not isinstance(family, str):
        return family
    names = {name.replace("_", ""): name for name in FAMILIES} | dict(R_NAMES)
    return names.get(family.lower().removesuffix("()").replace("_", ""), family)
