"""The methods of `DataArray.lissom`."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Literal, TypedDict, Unpack

import xarray as xr

from lissom import _typing as types
from lissom._basis.frozen import FrozenBasis
from lissom._basis.kinds import Basis
from lissom._glm.families import get_family
from lissom._models.basis.fitting import basis_regression
from lissom._models.gam.fitting import GAMKeywords
from lissom._models.local.fitting import local_regression
from lissom._models.spline.baseline import fit_baseline
from lissom._models.spline.fitting import smoothing_spline
from lissom.xarray._arguments import read_x
from lissom.xarray._dataset import BASIS_FIGURES, COMMON_FIGURES, fit_along
from lissom.xarray._features import FeatureRequest
from lissom.xarray._gam import DEFAULT_FIGURES, fit_gam_along


class CommonOptions(TypedDict, total=False):
    x: types.ArrayLike | None
    weights: types.ArrayLike | None
    nu: int | Sequence[int]
    features: Mapping[str, FeatureRequest]
    figures: str | Sequence[str]
    extrapolate: types.ExtrapolationMode | None
    max_gap: types.Length | None
    n_jobs: int | None
    progress: bool | None


class SplineOptions(CommonOptions, total=False):
    lam: types.FloatLike | types.SplineCriterion | None
    df: types.FloatLike | None
    cutoff: types.FloatLike | types.Length | None
    pooled: bool
    robust_iterations: int
    expectile: float | None
    quantile: float | Sequence[float] | None
    shape: types.Shape | None
    bounds: types.Bounds | None
    period: types.Length | None
    correlation: Literal["ar1"] | None
    rho: types.FloatLike | None


class BaselineOptions(CommonOptions, total=False):
    method: types.BaselineMethod
    lam: types.FloatLike | None
    df: types.FloatLike | None
    cutoff: types.FloatLike | types.Length | None
    p: float | None


class LocalOptions(CommonOptions, total=False):
    span: types.FloatLike | types.LocalCriterion | None
    bandwidth: types.ArrayLike | None
    pooled: bool
    degree: int
    kernel: types.KernelName
    robust_iterations: int


class BasisOptions(CommonOptions, total=False):
    family: types.FamilyName
    link: types.LinkName | None
    lam: types.FloatLike | types.PenaltyCriterion
    shape: types.Shape | None
    bounds: types.Bounds | None
    offset: types.ArrayLike | None
    theta: types.FloatLike | None


@xr.register_dataarray_accessor("lissom")  # type: ignore[no-untyped-call]
class Accessor:
    """Fits a curve along one dimension, for each position in the other dimensions.

    Examples
    --------
    >>> import xarray as xr
    >>> import lissom.xarray
    >>> array = xr.DataArray([[1, 3, 2, 4], [2, 4, 6, 8]], dims=("site", "time"))
    >>> array.lissom.smoothing_spline("time", df=3)["df"].dims
    ('site',)
    """

    def __init__(self, array: xr.DataArray) -> None:
        self._array = array

    def smoothing_spline(
        self,
        dim: Hashable,
        *,
        at: types.ArrayLike | None = None,
        se: bool = False,
        **options: Unpack[SplineOptions],
    ) -> xr.Dataset:
        """Fit `lissom.smoothing_spline` along `dim`.

        Parameters
        ----------
        dim
            The dimension. Its coordinate is `x`, unless the option `x` gives or names another.
        at
            The points at which to evaluate the curves; by default `x`, which fills the gaps.
            A DataArray that has some of the other dimensions gives each curve its own points.
            Outside a curve's data range the result is NaN, unless `extrapolate` is given.
        se
            Whether to add the standard errors.
        **options
            Those of `lissom.smoothing_spline`. Weights and per-curve values such as `lam` may be
            DataArrays. `nu` selects a derivative, or several. `figures` lists the statistics, and
            `features` maps names to `Peaks`, `Troughs`, `Crossings` or `Area`.

        Returns
        -------
        xarray.Dataset
            `fitted`, `se`, the `figures` and the `features`. It is lazy if the array is backed by
            Dask. Several levels in `quantile` add a leading dimension of that name.

        Examples
        --------
        >>> import xarray as xr
        >>> import lissom.xarray
        >>> array = xr.DataArray([0, 2, None, 6, 8], dims="time").astype(float)
        >>> array.lissom.smoothing_spline("time")["fitted"].round(6).values[2:]
        array([4., 6., 8.])
        """
        has_rho = options.get("correlation") is not None or options.get("rho") is not None
        defaults = {"figures": (*COMMON_FIGURES, "lam", *["rho"] * has_rho)}
        return fit_along(self._array, dim, smoothing_spline, at, se, {**defaults, **options})

    def fit_baseline(
        self,
        dim: Hashable,
        *,
        at: types.ArrayLike | None = None,
        se: bool = False,
        **options: Unpack[BaselineOptions],
    ) -> xr.Dataset:
        """Fit `lissom.fit_baseline` along `dim`.

        Parameters
        ----------
        dim, at, se
            As in `Accessor.smoothing_spline`.
        **options
            Those of `lissom.fit_baseline`, and `x`, `nu`, `figures` and `features`.

        Returns
        -------
        xarray.Dataset
            The baseline as `fitted`, `se` and the `figures`.

        Examples
        --------
        >>> import xarray as xr
        >>> import lissom.xarray
        >>> array = xr.DataArray([1.0, 2.1, 2.9, 14.0, 5.1, 5.9, 7.0], dims="shift")
        >>> (array - array.lissom.fit_baseline("shift")["fitted"]).round().values[3].item()
        10.0
        """
        defaults = {"figures": (*COMMON_FIGURES, "lam")}
        return fit_along(self._array, dim, fit_baseline, at, se, {**defaults, **options})

    def local_regression(
        self,
        dim: Hashable,
        *,
        at: types.ArrayLike | None = None,
        se: bool = False,
        **options: Unpack[LocalOptions],
    ) -> xr.Dataset:
        """Fit `lissom.local_regression` along `dim`.

        Parameters
        ----------
        dim, at, se
            As in `Accessor.smoothing_spline`.
        **options
            Those of `lissom.local_regression`, and `x`, `nu`, `figures` and `features`.

        Returns
        -------
        xarray.Dataset
            `fitted`, `se` and the `figures`, which include `span` and `bandwidth`.

        Examples
        --------
        >>> import xarray as xr
        >>> import lissom.xarray
        >>> array = xr.DataArray([0, 2, 4, 6, 8], dims="time")
        >>> array.lissom.local_regression("time", at=1.5, span=1)["fitted"].round(6).item()
        3.0
        """
        defaults = {"figures": (*COMMON_FIGURES, "span", "bandwidth")}
        return fit_along(self._array, dim, local_regression, at, se, {**defaults, **options})

    def basis_regression(
        self,
        dim: Hashable,
        basis: Basis | FrozenBasis,
        *,
        at: types.ArrayLike | None = None,
        se: bool = False,
        **options: Unpack[BasisOptions],
    ) -> xr.Dataset:
        """Fit `lissom.basis_regression` along `dim`.

        Parameters
        ----------
        dim, at, se
            As in `Accessor.smoothing_spline`.
        basis
            An unfitted basis is fitted to all of `x`, so that every chunk has the same one. For
            one curve in memory it is fitted to the rows that have a value, as in the function.
        **options
            Those of `lissom.basis_regression`, and `x`, `nu`, `figures` and `features`.

        Returns
        -------
        xarray.Dataset
            `fitted`, `se` and the `figures`, which include `coef` along the dimension `term`.

        Examples
        --------
        >>> import xarray as xr
        >>> import lissom.xarray
        >>> array = xr.DataArray([1, 3, 5, 7], dims="time")
        >>> line = lissom.PolynomialBasis(1, raw=True)
        >>> array.lissom.basis_regression("time", line)["coef"].round(6).values
        array([1., 2.])
        """
        array, family = self._array, get_family(options.get("family", "gaussian"))
        if isinstance(basis, Basis):
            x, system = read_x(array, dim, options.get("x"))
            x = x[array.notnull()] if array.ndim == 1 and not array.chunks else x
            basis = basis.fit(system.attach(x.to_numpy()))
        if array.chunks and family.is_proportion and array.dtype.kind not in "biuf":
            raise TypeError(
                f"family={family.name!r} requires a numeric or boolean Dask array; got "
                f"dtype={array.dtype}. Compare it with the positive label, as in array == 'yes'."
            )
        defaults = {"figures": (*COMMON_FIGURES, *BASIS_FIGURES, *["theta"] * family.has_theta)}
        return fit_along(
            array, dim, basis_regression, at, se, {**defaults, **options, "basis": basis}
        )

    def gam(
        self,
        dim: Hashable,
        formula: str,
        data: types.DataFrameLike | None = None,
        *,
        at: types.DataFrameLike | None = None,
        se: bool = False,
        figures: str | Sequence[str] = DEFAULT_FIGURES,
        **options: Unpack[GAMKeywords],
    ) -> xr.Dataset:
        """Fit `lissom.gam` along `dim`, with the array as `y`.

        Parameters
        ----------
        dim
            The dimension of the model's rows.
        formula
            Such as `"~ site + s(age)"`, in the coordinates along `dim` and the columns of `data`.
        data
            More covariates, with a row for each position along `dim`.
        at
            The rows at which to evaluate `fitted` and `se`, without any `offset=`. By default, the
            data's own.
        se
            Whether to add the standard errors of `fitted`.
        figures
            The variables to return. `"aic"` is also available.
        **options
            Those of `lissom.gam`. `weights` and `offset` may be DataArrays.

        Returns
        -------
        xarray.Dataset
            It is lazy if the array is backed by Dask. `edf`, `p_value` and `q_value` lie along
            `term`, and `coef` along `coefficient`. `q_value` is adjusted over the whole array.

        Examples
        --------
        >>> import xarray as xr
        >>> import lissom.xarray
        >>> array = xr.DataArray([[1, 3, 5, 7], [2, 3, 2, 1]], dims=("voxel", "age"))
        >>> array.lissom.gam("age", "~ age")["coef"].sel(coefficient="age").round(6).values
        array([ 2. , -0.4])
        """
        return fit_gam_along(self._array, dim, formula, data, at, se, figures, dict(options))
