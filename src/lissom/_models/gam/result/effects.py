"""The partial effects of a `GAMFit`."""

from collections.abc import Iterable

from lissom._models.gam.analysis.level_contrast import LevelContrast
from lissom._models.gam.effects import Partial, TermEffect
from lissom._models.gam.plotting import PlotOptions, plot_terms
from lissom._models.gam.result.attributes import GAMAttributes
from lissom._models.gam.term_lookup import find_term, find_terms
from lissom._result.plotting import AxesArray, AxesLike
from lissom._run.validation import MIN_POSITIVE, check_range
from lissom._typing import ArrayLike, DataFrameLike


class GAMEffects(GAMAttributes):
    """The part of `GAMFit` that evaluates and plots single terms."""

    def partial(
        self,
        term: str,
        x: ArrayLike | DataFrameLike | None = None,
        *,
        nu: int = 0,
        level: float = 0.95,
        simultaneous: bool = False,
    ) -> Partial:
        """Compute a term's centred effect on the link scale, or its derivative, with a band.

        Parameters
        ----------
        term
            The term's label or its text in the formula, or a variable that only this term has.
        x
            The points; by default, a grid or the levels. For a term in several variables, a
            table or a tuple with an array for each.
        nu
            The order of the derivative in the term's first variable; per day for a time.
        level
            The coverage probability of the band.
        simultaneous
            Whether the band covers the whole effect at once, over the range of the data and `x`.

        Returns
        -------
        Partial
            The points, the effect, its standard errors and the band.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.gam("y ~ x", {"x": [0, 1, 2, 3], "y": [1.0, 3.5, 4.5, 7.0]})
        >>> fit.partial("x", [0, 3]).effect.round(2)
        array([-2.85,  2.85])
        """
        effect = TermEffect(self._model, find_term(self._model, term))
        return effect.compute_partial(x, nu, level, simultaneous)

    def compare_levels(
        self,
        term: str,
        a: object,
        b: object,
        x: ArrayLike | DataFrameLike | None = None,
        *,
        nu: int = 0,
        level: float = 0.95,
        simultaneous: bool = False,
    ) -> Partial:
        """Compute the curve of level `a` minus that of level `b`, on the link scale.

        The difference includes the factor's main effect, fixed or random, and its other terms in
        the same variables. The other parameters are those of `partial`.

        Parameters
        ----------
        term
            A term with a curve or a surface for each level: `"s(x)"` or `"s(x):g"` for
            `s(x, by=g)`, `"fs(x,g)"`, or an interaction such as `"x:g"`.
        a, b
            Two levels of the factor.

        Returns
        -------
        Partial
            The points, the difference, its standard errors and the band.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.gam("wage ~ s(age, by=jobclass)", lissom.datasets.wage())
        >>> gap = fit.compare_levels("s(age)", "2. Information", "1. Industrial", [40])
        >>> bool(gap.lower[0] > 0)
        True
        """
        return LevelContrast(self._model, term, a, b).compute_partial(x, nu, level, simultaneous)

    def plot(
        self,
        terms: str | Iterable[str] | None = None,
        ax: AxesLike | None = None,
        *,
        residuals: bool = False,
        simultaneous: bool = False,
        sharey: bool = True,
        max_distance: float = 0.1,
    ) -> AxesArray:
        """Plot each term's effect, with its 95% confidence band and a rug.

        A term in two numeric variables is a surface, and one in three has a panel for each of three
        slices. A smooth by a factor has a panel per level. A random effect with over 30 levels is
        a normal QQ plot, and `fs` has a curve for each of up to 100 levels.

        Parameters
        ----------
        terms
            The label of one term, or of several. The default is all terms.
        ax
            An Axes for each panel. By default a figure is created.
        residuals
            Whether to add the partial residuals.
        simultaneous
            Whether each band covers its whole panel at once.
        sharey
            Whether effects in the same units have the same vertical limits.
        max_distance
            A surface is masked farther than this from the data, in units of each variable's range.

        Returns
        -------
        numpy.ndarray
            The Axes of the panels.
        """
        model = self._model
        if terms is None:
            indices = [k for k in model.non_intercept_terms if model.terms[k].names]
        else:
            indices = find_terms(model, terms)
        check_range(max_distance, "max_distance", MIN_POSITIVE)
        options = PlotOptions(residuals, simultaneous, sharey, max_distance)
        return plot_terms(model, indices, ax, options)
