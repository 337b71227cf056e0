"""The base class of all fits."""

from abc import ABC, abstractmethod
from typing import NoReturn
lazy from html import escape

from lissom._files.saved import Serializable
from lissom._result.summary import Summary


class Fit(Serializable, ABC):
    """An immutable, serializable result."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A fit is frozen, so {name} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A fit is frozen, so {name} cannot be deleted.")

    @abstractmethod
    def summary(self) -> Summary:
        """Return a printable summary."""

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.summary())}</pre>"
