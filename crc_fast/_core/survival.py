"""What the package's survival models share."""

from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.outcomes import check_horizon
from crc_fast._core.profile import Profile
from crc_fast._core.table import Names
from crc_fast._kernels.compiler import Array


class SurvivalMixin:
    """Checks the times and the cause that a fitted model is asked about."""

    causes_: Array
    training_: Profile
    predict_incidence: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def predict_risk(self, X: Any, horizon: float, cause: int = 1, *, unknown: Names = ()) -> Array:
        """The chance of having had `cause` by the horizon."""
        return self.predict_incidence(X, self._horizon(horizon), cause, unknown=unknown)[:, 0]

    @property
    def _last_time(self) -> float:
        check_is_fitted(self)
        assert self.training_.quartiles is not None
        return float(self.training_.quartiles[-1])

    def _horizon(self, horizon: Any) -> float:
        return check_horizon(horizon, self._last_time, self.training_.unit)

    def _times(self, times: Any) -> Array:
        if np.ndim(times) > 1 or not np.size(times):
            raise ValueError(f"times must be one or more times; its shape is {np.shape(times)}.")
        return np.array([self._horizon(time) for time in np.atleast_1d(times).tolist()])

    def _position(self, cause: Any) -> int:
        check_is_fitted(self)
        checks.check_choice("cause", cause, self.causes_.tolist())
        return self.causes_.tolist().index(cause)
