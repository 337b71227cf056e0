"""What R users type gives lissom's model, or an error that names lissom's spelling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import InputError, gam
from lissom._models.gam.formula.parser import parse_formula
from lissom._models.gam.terms.registry import find_predictor_columns, parse_terms


@pytest.mark.parametrize(
    ("r_terms", "terms"),
    [
        ("factor(few) + as.factor(w)", "C(few) + C(w)"),
        ("I(x^2) + I(-z^3)", "I(x**2) + I(-(z**3))"),
        ("(x + z)^2", "x * z"),
        ("log10(u) + log2(w)", "log(u) + log(w)"),
        ("I(!(x > 0.5))", "I(x <= 0.5)"),
        ("I((x > 0.5) == TRUE)", "I(x > 0.5)"),
        ("splines::ns(x, knots=c(0.3, 0.6))", "ns(x, knots=[0.3, 0.6])"),
        ("s(x, bs='cr', m=2, by=NULL)", "s(x)"),
        ("s(x, k=5, fx=TRUE) + s(z, k=5, fx=F)", "s(x, k=5, lam=0) + s(z, k=5)"),
        ("s(x, lam=Inf)", "x"),
        ("s(x, m=1)", "s(x, bs='tp', m=1, k=9)"),
        ("s(site, bs='re', k=12)", "re(site)"),
        ("s(few, bs='re')", "re(few)"),
        ("s(x, site, bs='re')", "re(site, by=x)"),
        ("s(g, site, bs='re')", "re(g:site)"),
        ("(1 | site) + (1|g:few)", "re(site) + re(g:few)"),
        ("(1 | few/w)", "re(few) + re(few:w)"),
        ("s(g, x, bs='fs', xt=list(bs='cr'))", "fs(x, g, k=10)"),
        ("te(x, z, k=c(4, 3), bs='cr')", "te(x, z, k=(4, 3))"),
        ("te(x, hour, bs=c('cr', 'cc'), period=c(NULL, 24))", "te(x, hour, period=(None, 24))"),
    ],
)
def test_r_spelling_gives_same_fit(simulated, r_terms, terms):
    fit, expected = (gam(f"gaussian ~ {each}", simulated) for each in (r_terms, terms))
    assert_allclose(fit.fitted, expected.fitted, atol=1e-7)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("[x) + z", r"\) has no matching bracket"),
        ("ns(x, knots=c(1j))", "knots must be a literal"),
        ("`x`cbind(z)", "cannot be read"),
        ("lo(x)", r"write s\(x\)"),
        ("t2(x, z)", r"write te\(x, z\)"),
        ("s(x, by=g:site)", r"s\(x, by=g:site\).*by=interaction\(g, site\)"),
        ("g %in% site", "no operator %in%.*a:b"),
        ("I(g %in% c('a', 'b'))", r"no operator %in%.*\(g == 'a'\)"),
        ("I(hour %% 24)", r"I\(x % 24\)"),
        ("s(d$x)", "Name the column alone"),
        ("re(few/w)", r"re\(a\) \+ re\(a:b\)"),
        ("re(1 | few)", "grouping factor is ambiguous"),
        ("(1 | few * w)", "only valid in"),
        ("s(as.numeric(g))", "Convert any other column"),
        ("(x | g)", r"re\(g\) \+ re\(g, by=x\)"),
        ("(1 + x || g)", r"re\(g\) \+ re\(g, by=x\)"),
        ("I(x > 0.5 & z < 0)", "each comparison in brackets"),
        ("I(!x > 0.5)", "each comparison in brackets"),
        ("relevel(g, ref='b')", r"C\(g, ref='b'\)"),
        ("C(g, Treatment('b'))", "ref='b'"),
        ("C(g, ref='d')", "ref='d' is not a level"),
        ("ns(x, 3, Boundary.knots=c(0, 1))", "boundary"),
        ("poly(x, 2, raw=TRUE)", r"I\(x\*\*2\)"),
        ("s(x, bs='ts')", "select=True"),
        ("s(x, bs='cc')", "needs period="),
        ("s(x, sp=1)", "lam="),
        ("s(x, by=g, id=1)", r"fs\(x, g\)"),
        ("s(x, g)", r"fs\(x, g\)"),
        ("s(x, g, bs='fs', m=1)", "m=1 is not supported"),
        ("s(x, z, bs='cr')", r"te\(x, z\)"),
        ("s(few, w, bs='re')", r"re\(g, by=x\).*re\(a:b\)"),
        ("re(g, by=site)", r"re\(g:site\)"),
        ("x:offset(z)", "a term of its own"),
        ("offset(x, z)", "takes 1 argument"),
        ("cbind(x, z)", "only be the response"),
    ],
)
def test_unsupported_r_spelling_names_alternative(simulated, terms, message):
    with pytest.raises(InputError, match=message):
        gam(f"gaussian ~ {terms}", simulated)


def test_operators_in_text_and_column_names_are_unchanged():
    data = {"a:b^!": np.tile(["x @ y", "%in%", "_0x41"], 4), "y": np.arange(12) % 3}
    fit = gam("y ~ I(`a:b^!` == 'x @ y') + I(`a:b^!` == '_0x41')", data)
    assert fit.names[1:] == ("I(a:b^! == 'x @ y')", "I(a:b^! == '_0x41')")
    assert_allclose(fit.coef, [1, -1, 1])


@pytest.mark.parametrize(("column", "level"), [("g", "b"), ("few", 3), ("few", "3")])
def test_reference_level_is_the_intercept(simulated, column, level):
    fit = gam(f"gaussian ~ C({column}, ref={level!r})", simulated)
    is_reference = simulated[column].astype(str) == str(level)
    assert_allclose(fit.coef[0], simulated.gaussian[is_reference].mean())
    assert_allclose(fit.predict(simulated[~is_reference]), fit.fitted[~is_reference])


def test_offset_term_matches_offset_argument(simulated):
    data = simulated.assign(total=np.log(simulated.w) + simulated["shift"])
    data.loc[3, ["shift", "total"]] = np.nan
    fit = gam("poisson ~ offset(log(w)) + s(x) + offset(shift)", data, family="poisson")
    expected = gam("poisson ~ s(x)", data, family="poisson", offset="total")
    assert_allclose(fit.fitted, expected.fitted)
    assert_allclose(fit.predict(data[:9]), expected.fitted[:9])
    assert_allclose(fit.predict(data[["x"]], offset=0), expected.predict(data, offset=0))
    with pytest.raises(InputError, match=r"offset= or write offset\(\)"):
        gam("poisson ~ x + offset(z)", data, family="poisson", offset="total")


def test_cbind_matches_weighted_proportions(simulated):
    data = simulated.assign(successes=(simulated.share * simulated.w).round())
    data.loc[2, ["w", "successes"]] = 0
    data.loc[1, "x"] = np.nan
    formula = "cbind(successes, w - successes) ~ s(x)"
    fit = gam(formula, data, family="binomial", weights="few")
    expected = gam("share ~ s(x)", data, family="binomial", weights=data.w * data.few)
    assert_allclose(fit.fitted, expected.fitted)
    assert fit.n_dropped == 2
    with pytest.raises(InputError, match="needs a binomial family"):
        gam(formula, data)
    with pytest.raises(InputError, match=r"'successes - w' in cbind.* must be 0 or more"):
        gam("cbind(successes, successes - w) ~ x", data, family="binomial")


def test_by_interaction_has_one_main_effect(simulated):
    data = simulated.assign(h=simulated.z > 0)
    expected = gam("gaussian ~ s(x, k=4, by=cell)", data.assign(cell=data.g + data.h.astype(str)))
    for main_effects in ("", "g * h +"):
        fit = gam(f"gaussian ~ {main_effects} s(x, k=4, by=interaction(g, h))", data)
        assert_allclose(fit.fitted, expected.fitted, atol=1e-5)


def test_formula_without_response_parses(simulated):
    formula = parse_formula(" ~ batch + s(t) + offset(o)")
    assert (formula.response, find_predictor_columns(formula)) == ("", ("batch", "t", "o"))
    with pytest.raises(InputError, match="response"):
        gam("~ s(x)", simulated)


FUZZ_TOKENS = """
x z g few `x` `` é _0x4 \ud800 \0 \\ # . 0 1 2 -1 1e999 2.5 1j 'a' '' "cc" ' " ` ... ; ?
+ - * / : ** ^ ~ | & ! % %in% :: = == > , , ( ( ) ) ) [ ] { } TRUE NULL Inf lambda
s( te( ti( fs( re( C( I( c( log( ns( poly( cut( offset( cbind( _0x4(
,k= ,by= ,bs= ,m= ,lam= ,df= ,knots= ,period= ,shape= ,ref= ,fx= ,xt=
""".split()  # noqa: SIM905
FUZZ_TEMPLATES = [
    "gaussian ~ s( x ,k= 5 ,by= g ) + te( x , z ,k= c( 3 , 4 ) )",
    "cbind( few , w ) ~ ( x + z ) ^ 2 + offset( log( u ) ) - 1",
    "gaussian ~ re( g : few ,by= x ) + fs( x , g ,k= 3 ) + ( 1 | site )",
    "gaussian ~ s( x , z ,k= 5 ,m= 2 ) + C( g ,ref= 'a' ) : I( ! ( x > 0 ) )",
    "gaussian ~ s( x ,knots= [ 0 , 0.5 , 1 ] ,period= 1 ) + ns( z ,knots= c( 0 ) )",
    "~ s( x ,shape= 'convex' ,lam= 1 ) + ti( x , z ,bs= 'cr' ) + poly( z , 2 )",
]


def generate_formulas(seed, count):
    """Insert, replace or delete a few tokens of valid formulas."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        tokens = FUZZ_TEMPLATES[rng.integers(len(FUZZ_TEMPLATES))].split()
        for _ in range(rng.choice([1, 1, 2, 5])):
            index, token = rng.integers(len(tokens)), FUZZ_TOKENS[rng.integers(len(FUZZ_TOKENS))]
            removed_count, added_count = [(0, 1), (1, 1), (1, 1), (1, 0)][rng.integers(4)]
            tokens[index : index + removed_count] = [token] * added_count
        yield " ".join(tokens)


def get_error_message(text, data):
    try:
        parse_terms(formula := parse_formula(text))
        if formula.response:
            gam(text, data, family="binomial" if text.startswith("cbind") else "gaussian")
    except InputError as error:
        return str(error)
    return ""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
def test_mutated_formula_fits_or_raises_input_error(simulated):
    messages = {
        text: get_error_message(text, simulated[:60]) for text in generate_formulas(0, 1500)
    }
    assert not any(get_error_message(text, simulated[:60]) for text in FUZZ_TEMPLATES)
    assert sum(not message for message in messages.values()) > 20
    assert all("_0x" in text for text, message in messages.items() if "_0x" in message)
