"""What scikit-learn expects of an estimator's options. Nothing here imports it."""

import sys
from functools import cache
from typing import Any, ClassVar, Self

from shards.errors import InputError, nearest


class NotFittedError(InputError, AttributeError):
    """It is both kinds of error, as scikit-learn's own is."""


@cache
def _not_fitted_error(theirs: type | None) -> type[NotFittedError]:
    """Whoever catches scikit-learn's error has imported it, and ours then derives from it too."""
    return type("NotFittedError", (NotFittedError, theirs), {}) if theirs else NotFittedError


class Estimator:
    """Its options are attributes, and None stands for the default. What `fit` sets has a name that ends in `_`."""

    _NAMES: ClassVar[list[str]]  # of the options

    def __init__(self, **options: Any) -> None:
        self._options: dict[str, Any] = dict.fromkeys(self._NAMES)
        self.set_params(**options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle lacks the options that are newer than it."""
        vars(self).update(state, _options=dict.fromkeys(self._NAMES) | state["_options"])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._options)

    def set_params(self, **options: Any) -> Self:
        if unknown := [name for name in options if name not in self._NAMES]:
            raise InputError(f"{type(self).__name__} has no option '{unknown[0]}'; {nearest(unknown[0], self._NAMES)}")
        self._options.update(options)
        return self

    def __getattr__(self, name: str) -> Any:
        if name in self._NAMES:
            return self._options[name]
        if name.endswith("_") and not name.startswith("_") and not self.__sklearn_is_fitted__():
            theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
            raise _not_fitted_error(theirs)(f"this {type(self).__name__} is not fitted yet; call fit first")
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._NAMES:
            self._options[name] = value
        else:
            super().__setattr__(name, value)

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in self._options.items() if value is not None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._given().items())})"

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in vars(self))
