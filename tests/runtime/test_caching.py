"""Eviction and lifetime of the caches of `cache_per_instance`."""

import weakref

import numpy as np

from cogsim.runtime.caching import cache_per_instance


class WeakReferenceable:
    pass


def test_caches_are_independent_and_evict_least_recently_used():
    calls = []
    cached = cache_per_instance(2)(lambda instance, n: calls.append(n) or [n])
    instances = [WeakReferenceable() for _ in range(2000)]
    for n in (1, 2, 1, 3, 1, 2):
        assert all(cached(instance, n) == [n] for instance in instances)
    assert calls == np.repeat([1, 2, 3, 2], len(instances)).tolist()


def test_cached_result_is_freed_with_instance():
    cached, instance = (
        cache_per_instance(1)(lambda instance: WeakReferenceable()),
        WeakReferenceable(),
    )
    result = weakref.ref(cached(instance))
    assert result() is not None
    del instance
    assert result() is None


def test_result_is_reused_only_for_same_instance():
    build_list = cache_per_instance(1)(lambda instance, value: [value])
    instance = WeakReferenceable()
    assert build_list(instance, 1) is build_list(instance, 1)
    assert build_list(instance, 1) is not build_list(WeakReferenceable(), 1)
