"""Memoisation with one cache per instance, which is freed with that instance."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast
from weakref import WeakKeyDictionary


def cache_per_instance[Function: Callable[..., Any]](
    max_size: int,
) -> Callable[[Function], Function]:
    """Decorate a function with one LRU cache per first argument, which is weakly referenced.

    A pooled fit iterates over all participants repeatedly. A single cache would either evict each
    result before its next use, or retain them all after the fit had ended.

    Each cache holds `max_size` results, none of which may refer to the first argument. Arguments
    must be positional and hashable.
    """

    def decorator(function: Function) -> Function:
        caches: WeakKeyDictionary[Any, dict[tuple[Any, ...], Any]] = WeakKeyDictionary()

        @wraps(function)
        def wrapper(instance: Any, *arguments: Any) -> Any:
            results = caches.setdefault(instance, {})
            result = results.pop(arguments, None)
            if result is None:
                result = function(instance, *arguments)
            results[arguments] = result
            if len(results) > max_size:
                del results[next(iter(results))]
            return result

        return cast(Function, wrapper)

    return decorator
