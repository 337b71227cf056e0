"""Deviances, likelihoods and distributions of the families, against independent definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from lissom import InputError
from lissom._glm.families import FAMILIES, get_family

PAIRS = [(name, link.name) for name, family in FAMILIES.items() for link in family.links]
LINKS = {link.name: link for family in FAMILIES.values() for link in family.links}
THETAS = {"tweedie": 1.4, "student_t": 6.0}
MEANS = np.linspace(0.15, 0.85, 9)


def compute_tweedie_log_density(y, mean, scale, power):
    rate, counts = mean ** (2 - power) / (scale * (2 - power)), np.arange(1, 30_000)
    shape, gamma_scale = (2 - power) / (power - 1), scale * (power - 1) * mean ** (power - 1)
    if y == 0:
        return -rate
    terms = stats.poisson.logpmf(counts, rate)
    return special.logsumexp(terms + stats.gamma.logpdf(y, counts * shape, scale=gamma_scale))


@pytest.mark.parametrize(("name", "link"), PAIRS)
def test_terms_are_derivatives_under_every_link(name, link):
    family, theta = get_family(name, link), THETAS.get(name, 3.0)
    y, eta = MEANS[::-1] * 0.9, family.link.apply(MEANS)
    low, mid, high = (
        family.compute_deviance_terms(y, eta + step, theta, scale=0.3) for step in (-1e-5, 0, 1e-5)
    )
    assert_allclose(mid.score, (low.deviance - high.deviance) / 4e-5, rtol=1e-6, atol=1e-8)
    assert_allclose(mid.observed, (low.score - high.score) / 2e-5, rtol=1e-6, atol=1e-8)
    assert family.has_canonical_link == np.allclose(mid.observed, mid.expected)


@pytest.mark.parametrize(("name", "link"), [("poisson", "sqrt"), ("binomial", "identity")])
def test_an_invalid_mean_has_no_deviance(name, link):
    terms = get_family(name, link).compute_deviance_terms(np.ones(2), np.array([-0.1, 0.1]))
    assert np.isnan(terms.deviance).tolist() == [True, False]


@pytest.mark.parametrize("power", [1.01, 1.2, 1.5, 1.9, 1.99])
@pytest.mark.parametrize("scale", [0.012, 0.03, 30])
def test_the_tweedie_likelihood_is_its_series(power, scale):
    y, w = np.array([0, 1e-6, 0.4, 1.3, 6]), np.array([1, 1, 2, 1, 0.5])
    actual = FAMILIES["tweedie"].compute_log_likelihood(y, np.full(5, 0.2), w, scale, power)
    expected = [
        compute_tweedie_log_density(y[i], np.exp(0.2), scale / w[i], power) for i in range(5)
    ]
    assert_allclose(actual, expected, rtol=1e-10, atol=1e-7)


@pytest.mark.parametrize("theta", [0.05, 0.9, 7, 1e4])
def test_the_beta_deviance_is_relative_to_the_maximum_likelihood(theta):
    family, y = FAMILIES["beta"], np.array([1e-200, 1e-4, 0.3, 0.5, 1 - 1e-9])

    def compute_loss(eta, value):
        return -stats.beta.logpdf(value, theta * special.expit(eta), theta * special.expit(-eta))

    actual = family.compute_log_likelihood(y, np.full(5, 0.4), np.ones(5), 1, theta)
    assert_allclose(actual, -compute_loss(0.4, y), rtol=1e-11, atol=1e-10)
    minima = [optimize.minimize_scalar(compute_loss, (-1, 1), args=(value,)).fun for value in y]
    saturated = family.compute_saturated_log_likelihood(y, np.ones(5), 1, theta)
    assert_allclose(-saturated, minima, atol=1e-7)


@pytest.mark.parametrize("theta", [1, 3.5, 1e4])
def test_the_student_likelihood_matches_scipy(theta):
    y = np.array([-1e6, -1, 0.3, 2])
    actual = FAMILIES["student_t"].compute_log_likelihood(y, np.full(4, 0.3), np.ones(4), 4, theta)
    assert_allclose(actual, stats.t.logpdf(y, theta, 0.3, 2), rtol=1e-10)


@pytest.mark.parametrize("name", FAMILIES)
def test_draws_have_the_mean_variance_and_quantiles_of_their_family(name):
    family, theta, rng = FAMILIES[name], THETAS.get(name, 3.0), np.random.default_rng(0)
    scale, w = 2.0 if family.has_scale else 1.0, 12.0 if family.is_proportion else 1.0
    variance = {
        "negative_binomial": 0.4 + 0.4**2 / theta,
        "beta": 0.24 / (1 + theta),
        "student_t": scale * 1.5,
        "tweedie": scale * 0.4**1.4,
        "gamma": scale * 0.16,
        "gaussian": scale,
    }.get(name, scale / w * (0.24 if family.is_proportion else 0.4))
    y = family.build_distribution(np.full(20_000, 0.4), w, scale, theta).draw_sample(rng)
    distribution = family.build_distribution(np.array([0.4]), w, scale, theta)
    assert_allclose(distribution.compute_variance(), variance)
    assert_allclose([y.mean(), y.var()], [0.4, variance], rtol=0.09)
    levels = np.array([0.05, 0.6, 0.97])
    quantiles = distribution.compute_quantile(levels)
    below, up_to = distribution.compute_strict_cdf(quantiles), distribution.compute_cdf(quantiles)
    assert np.all((below - 1e-7 <= levels) & (levels <= up_to + 1e-7))
    assert_allclose(up_to, np.mean(y[:, None] <= quantiles + 1e-12, axis=0), atol=0.012)
    assert_allclose(below, np.mean(y[:, None] < quantiles - 1e-12, axis=0), atol=0.012)


@pytest.mark.parametrize(("power", "scale"), [(1.02, 0.002), (1.5, 0.001), (1.95, 0.05)])
def test_the_tweedie_cdf_skips_terms_without_loss(power, scale):
    y, counts = np.array([0.95, 1.0, 1.06]), np.arange(1, 4000)[:, None]
    shapes = counts * (2 - power) / (power - 1)
    terms = special.gammainc(shapes, y / (scale * (power - 1)))
    expected = np.sum(stats.poisson.pmf(counts, 1 / (scale * (2 - power))) * terms, axis=0)
    distribution = FAMILIES["tweedie"].build_distribution(np.ones(3), 1, scale, power)
    assert_allclose(distribution.compute_cdf(y), expected, atol=1e-7)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_links_invert_and_differentiate(link):
    assert_allclose(link.apply_inverse(link.apply(MEANS)), MEANS)
    eta = np.polynomial.Polynomial([0.5, 0.2, -0.1, 0.05])
    mean = np.polynomial.Chebyshev.interpolate(lambda x: link.apply_inverse(eta(x)), 24, [0, 1])
    for order in range(4):
        etas = [eta.deriv(k)(MEANS) for k in range(order + 1)]
        expected = mean.deriv(order)(MEANS)
        assert_allclose(link.compute_mean_derivative(etas), expected, rtol=1e-5, atol=1e-8)
    slope = link.differentiate_inverse(eta(MEANS)) * eta.deriv()(MEANS)
    assert_allclose(slope, mean.deriv()(MEANS), rtol=1e-7)
    lower, upper = link.convert_interval(MEANS - 0.5, MEANS + 0.5)
    assert np.all((lower < link.apply_inverse(MEANS)) & (link.apply_inverse(MEANS) < upper))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Gamma", "gamma"),
        ("quasipoisson", "quasi_poisson"),
        ("tw()", "tweedie"),
        ("SCAT", "student_t"),
    ],
)
def test_names_ignore_case_and_accept_those_of_r(spelling, name):
    assert get_family(spelling, "Log") == get_family(name, "log")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("poisson", "logit"), "link for family='poisson' must be one of 'log'"),
        (("poisson", None, 2), "theta requires a family among"),
        (("tweedie", None, 2.5), "theta for family='tweedie' must be 1.01 or more, and at most"),
        (("cauchy",), "family must be one of"),
    ],
)
def test_invalid_options_name_their_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        get_family(*arguments)
