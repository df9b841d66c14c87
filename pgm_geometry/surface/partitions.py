"""Predicting for a Dask frame, a partition at a time."""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any, TypeVar, cast

import pandas as pd

_Method = TypeVar("_Method", bound=Callable[..., Any])


def by_partition(method: _Method) -> _Method:
    """Let a predict method take a Dask frame, giving a lazy result with the same partitions."""

    @wraps(method)
    def either(self: object, data: Any, **options: Any) -> Any:
        if isinstance(data, pd.DataFrame) or not hasattr(data, "map_partitions"):
            return method(self, data, **options)
        score = partial(_score_partition, self, method.__name__, options)
        return data.map_partitions(score, meta=score(data._meta))

    return cast(_Method, either)


def _score_partition(surface: object, method: str, options: Mapping[str, Any], partition: pd.DataFrame) -> Any:
    result = getattr(surface, method)(partition, **options)
    # Every partition must have one type, and any of them may hold a missing decision.
    return result.astype(object) if isinstance(result, pd.Series) else result
