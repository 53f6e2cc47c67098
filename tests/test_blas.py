import numpy  # noqa: F401, which loads the BLAS
import pytest
from threadpoolctl import threadpool_limits

from plainbayes.base import blas


def threads():
    return {library.get_num_threads() for library in blas._libraries()}


def test_the_limit_lasts_until_the_outermost_call_ends():
    inner = blas.one_blas_thread(threads)

    @blas.one_blas_thread
    def outer():
        assert inner() == threads() == {1}
        raise KeyError

    with threadpool_limits(2, "blas"):
        with pytest.raises(KeyError):
            outer()
        assert threads() == {2}
