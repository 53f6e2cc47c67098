import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from plainbayes.base.arrays import one_blas_thread


def threads():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def test_the_limit_lasts_until_the_outermost_call_ends():
    inner = one_blas_thread(threads)

    @one_blas_thread
    def outer():
        assert inner() == threads() == {1}
        raise KeyError

    with threadpool_limits(2, "blas"):
        with pytest.raises(KeyError):
            outer()
        assert threads() == {2}
