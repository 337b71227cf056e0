"""Three public data sets, as pandas data frames.

They come from the ISLP package 0.6.0, by James, Witten, Hastie, Tibshirani and Taylor, with
some columns dropped. Its licence is in `ISLP-LICENSE.txt`, beside this file.
"""

lazy from importlib.resources import files

lazy import pandas as pd

__all__ = ["bikeshare", "hitters", "wage"]


def _read_csv(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def wage() -> pd.DataFrame:
    """Load the wages of 3,000 Mid-Atlantic men in 2003-2009 (US Current Population Survey).

    Returns
    -------
    pandas.DataFrame
        The columns are `year`, `age`, `maritl`, `education`, `jobclass` and `wage`.

    References
    ----------
    James, G., Witten, D., Hastie, T., Tibshirani, R. and Taylor, J. (2023). *An Introduction to
    Statistical Learning, with Applications in Python*.

    Examples
    --------
    >>> import lissom
    >>> lissom.datasets.wage().shape
    (3000, 6)
    """
    return _read_csv("wage")


def bikeshare() -> pd.DataFrame:
    """Load the hourly bike rentals in Washington DC in 2011 (Fanaee-T and Gama, UCI repository).

    Returns
    -------
    pandas.DataFrame
        365 daily curves, 60 of them with missing hours. The columns are `day`, `hr`,
        `workingday`, `weathersit`, `temp`, `hum`, `windspeed` and `bikers`.

    References
    ----------
    James, G., Witten, D., Hastie, T., Tibshirani, R. and Taylor, J. (2023). *An Introduction to
    Statistical Learning, with Applications in Python*.

    Examples
    --------
    >>> import lissom
    >>> lissom.datasets.bikeshare().shape
    (8645, 8)
    """
    return _read_csv("bikeshare")


def hitters() -> pd.DataFrame:
    """Load the records of 322 Major League Baseball players in 1986-87.

    Returns
    -------
    pandas.DataFrame
        A row for each player. `Salary` is missing for 59 of them.

    References
    ----------
    James, G., Witten, D., Hastie, T., Tibshirani, R. and Taylor, J. (2023). *An Introduction to
    Statistical Learning, with Applications in Python*.

    Examples
    --------
    >>> import lissom
    >>> lissom.datasets.hitters().shape
    (322, 20)
    """
    return _read_csv("hitters")
